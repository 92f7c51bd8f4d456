import type { ManualClock } from "./clock.js";
import type { Duration, Optional, Settings } from "./settings.js";
import type { Anything, CircuitState, FailureStorage, Monitor } from "./types.js";

/** A value to return in place of an error, or a function that makes one. */
export type Fallback<F, Args extends unknown[] = []> = ((error: Anything, ...args: Args) => F) | F;

type ErrorType = abstract new (...args: never[]) => unknown;

/** The options that are functions or objects. */
export type Hooks<F = unknown> = { fallback?: Fallback<F> } & Optional<{
  /** Errors that say nothing about the dependency. They reach the caller with no count, retry or fallback. */
  ignore: readonly ErrorType[] | ((error: Anything) => boolean);
  /** Makes a returned value a failure. */
  failIf: (value: Anything) => boolean;
  /** Narrows which failures and timeouts are retried. */
  retryIf: (error: Anything) => boolean;
  monitor: Monitor;
  clock: ManualClock;
  /** Decides in place of the circuit. */
  state: CircuitState;
  /** Keeps the failures of a `failureCount` breaker. */
  storage: FailureStorage;
}>;

export type BreakerOptions<F = unknown> = Settings & Hooks<F>;

export interface TryOptions {
  /** Time for one attempt of this call. 0 has already expired. */
  timeout?: Duration | null | undefined;
  /** Attempts after the first, in place of the command's or the breaker's. With 0 the call is not hedged either. */
  retries?: number | null | undefined;
  /** Labels this kind of call in events and metrics, and picks its configured timeout and retries. */
  command?: string | null | undefined;
  /** Cancels the call. */
  signal?: AbortSignal | null | undefined;
}

export interface CallOptions<F = unknown, Args extends unknown[] = []> extends TryOptions {
  /** Used after a failure, a timeout or a rejection. It counts by being present, even as `undefined`. */
  fallback?: Fallback<F, Args>;
}
