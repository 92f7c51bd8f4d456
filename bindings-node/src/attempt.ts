// The two ends of cancelling: the caller's signal, and the target's.

import type { Timeline } from "./timeline.js";
import type { Context } from "./types.js";

/** The context of one attempt. Its signal is made only if read, since that costs more than all the rest of a call. */
export class Attempt implements Context {
  readonly #timeline: Timeline;
  readonly #until: number;
  #controller: AbortController | undefined;

  constructor(
    readonly attempt: number,
    timeline: Timeline,
    until: number,
  ) {
    this.#timeline = timeline;
    this.#until = until;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  get remaining(): number {
    return Math.max(0, this.#until - this.#timeline.now());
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
