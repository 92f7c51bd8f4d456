/** The key of the call option by which this package's adapters, and nobody else, add rules to one call. */
export const RULES = Symbol();

/** The key by which the adapters read a breaker's `retries` option. */
export const RETRIES = Symbol();

/** These apply beside the breaker's own `failIf` and `retryIf`. */
export interface CallRules<T> {
  failIf(value: T): boolean;
  /** The milliseconds that a failed value asks the caller to wait. */
  askedWait(value: T): number | undefined;
  /** False if this call must never be retried. */
  retry: boolean;
  /** Gets each value that neither the caller nor a fallback will see: retried, cancelled or too late. */
  dropped(value: T): void;
}
