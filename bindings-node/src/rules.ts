import type { Input } from "./bridge.js";

/** The key of the call option by which this package's adapters, and nobody else, add rules to one call. */
export const RULES = Symbol();

/** The key by which the adapters ask whether a breaker may retry or hedge. */
export const REPEATS = Symbol();

/**
 * Counts a body that broke after its call had ended as a success. Only the first report counts, and it may run listeners.
 * With `BodyCancelled`, `waited` is for how many milliseconds the caller had waited for the next piece.
 * `pause` is the longest for which the event loop could not run while the body was awaited.
 */
export type BodyBroke = (
  how: Input.BodyFailed | Input.BodyTimedOut | Input.BodyCancelled,
  error: unknown,
  waited?: number,
  pause?: number,
) => void;

/** These apply beside the breaker's own `failIf` and `retryIf`. Attempts can overlap, so some are told which is meant. */
export interface CallRules<T> {
  failIf(value: T): boolean;
  /** The milliseconds that a failed value asks the caller to wait. */
  askedWait(value: T): number | undefined;
  /** False if this call must never be retried or hedged. */
  retry: boolean;
  /** Decides from each attempt's error whether a retry may follow. A call that has this is never hedged. */
  retryIf?(error: unknown): boolean;
  /** Gets each value that neither the caller nor a fallback will see: retried, cancelled or too late. */
  dropped(value: T): void;
  /** Gets the value of an attempt that has counted as a success, before the caller does. `broke` holds no slot. */
  succeeded?(value: T, broke: BodyBroke, attempt: number): void;
  /**
   * Says that the target's error is not the dependency's fault. `Ignored` goes straight to the caller.
   * `Refused` gets retries and the fallback. `TimedOut` says that the client saw the attempt's time run out first.
   */
  neutral?(error: unknown, attempt: number): Input.Ignored | Input.Refused | Input.TimedOut | undefined;
  /**
   * The milliseconds for which a running attempt was held up on the caller's side, which are taken as a pause.
   * `Infinity` if it still is: then neither a timeout nor a cancellation says anything of the dependency.
   */
  localWait?(attempt: number): number | undefined;
}

/** Marks an adapter's options. A breaker that is made from them keeps them under the same key. */
export const ADAPTER = Symbol();
