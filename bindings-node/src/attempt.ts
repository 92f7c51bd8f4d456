// What a target is given, and the listening to a caller's signal.

import type { Timeline } from "./timeline.js";
import type { Context } from "./types.js";

/** The innermost attempt with a time limit whose target is running now, further up the stack. */
let innermost: Attempt | undefined;

/** The context of one attempt. Its signal is made only if read, since that costs more than all the rest of a call. */
export class Attempt implements Context {
  readonly #timeline: Timeline;
  readonly #until: number;
  /** The attempt inside whose target this one's call began. */
  readonly #outer: Attempt | undefined;
  #ended = false;
  #controller: AbortController | undefined;

  constructor(
    readonly attempt: number,
    timeline: Timeline,
    until: number,
    outer: Attempt | undefined,
  ) {
    this.#timeline = timeline;
    this.#until = until;
    this.#outer = outer && Attempt.#firstLasting(outer);
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  get remaining(): number {
    const outer = Attempt.#firstLasting(this.#outer)?.remaining ?? Infinity;
    return Math.max(0, Math.min(outer, this.#until - this.#timeline.now()));
  }

  /** The attempt whose limit a call that begins now is to respect. */
  static enclosing(): Attempt | undefined {
    return innermost;
  }

  static run(attempt: Attempt, target: (context: Context) => unknown): unknown {
    if (attempt.#until === Infinity && !attempt.#outer) return target(attempt);
    const before = innermost;
    innermost = attempt;
    try {
      return target(attempt);
    } finally {
      innermost = before;
    }
  }

  static end(attempt: Attempt): void {
    attempt.#ended = true;
  }

  static abort(attempt: Attempt, reason: unknown): void {
    attempt.#controller ??= new AbortController();
    attempt.#controller.abort(reason);
  }

  /** This attempt or the nearest around it that has not ended. */
  static #firstLasting(attempt: Attempt | undefined): Attempt | undefined {
    // biome-ignore lint/complexity/useOptionalChain: TypeScript allows no private name in an optional chain
    while (attempt && attempt.#ended) attempt = attempt.#outer;
    return attempt;
  }
}

export interface Cancellable {
  cancel(): void;
}

/** The calls under each signal. They share one listener, as Node warns of more than ten. */
const watched = new WeakMap<AbortSignal, Set<Cancellable>>();

function cancelAll({ target }: Event): void {
  for (const call of watched.get(target as AbortSignal) ?? []) call.cancel();
}

export function watch(signal: AbortSignal, call: Cancellable): void {
  const calls = watched.get(signal) ?? new Set();
  if (calls.size === 0) {
    watched.set(signal, calls);
    signal.addEventListener("abort", cancelAll);
  }
  calls.add(call);
}

export function unwatch(signal: AbortSignal, call: Cancellable): void {
  const calls = watched.get(signal);
  if (calls?.delete(call) && calls.size === 0) signal.removeEventListener("abort", cancelAll);
}
