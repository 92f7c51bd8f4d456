// What a target is given, and the listening to a caller's signal.

import { lasting, type Outer } from "./nesting.js";
import type { Timeline } from "./timeline.js";
import type { Context } from "./types.js";

/** Milliseconds by which a limit that has been through the core may be off. */
const ROUNDING_ERROR = 0.002;

/** The context of one attempt. Its signal is made only if read, since that costs more than all the rest of a call. */
export class Attempt implements Context {
  readonly #timeline: Timeline;
  #until: number;
  readonly #outer: Outer | undefined;
  #controller: AbortController | undefined;

  constructor(
    readonly attempt: number,
    timeline: Timeline,
    until: number,
    outer: Outer | undefined,
  ) {
    this.#timeline = timeline;
    this.#until = until;
    this.#outer = outer;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  get remaining(): number {
    const outer = lasting(this.#outer)?.context.remaining ?? Infinity;
    // `AbortSignal.timeout` refuses a fraction, and many clients take 0 for no limit, so it is rounded up.
    return Math.max(0, Math.min(outer, Math.ceil(this.#until - this.#timeline.now() - ROUNDING_ERROR)));
  }

  static removeLimit(attempt: Attempt): void {
    attempt.#until = Infinity;
  }

  static timeline(attempt: Attempt): Timeline {
    return attempt.#timeline;
  }

  static abort(attempt: Attempt, reason: unknown): void {
    attempt.#controller ??= new AbortController();
    attempt.#controller.abort(reason);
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
