import type { Anything, CallOptions, TryOptions } from "./options.js";
import type { Status } from "./words.js";

export type { Snapshot } from "./snapshot.js";
export type { Mode, Reason, State, Status } from "./words.js";

// Later releases may add fields to these objects.

/** What a target is told about its attempt. */
export interface Context {
  /** Aborted when the attempt times out or the caller cancels, and never after it has ended. */
  readonly signal: AbortSignal;
  /** Counts from 1. */
  readonly attempt: number;
  /** Milliseconds left, or `Infinity`. */
  readonly remaining: number;
}

export type Result<T> =
  | { ok: true; status: "ok"; value: T; error: undefined; attempts: number }
  | { ok: false; status: Exclude<Status, "ok">; value: T | undefined; error: Anything; attempts: number };

/** Attached as `breakerInfo` to the error that ends a call. Times are milliseconds. */
export interface CallInfo {
  breaker: string;
  command: string | null;
  bulkhead: string | null;
  status: Status;
  attempts: number;
  elapsed: number;
  timeout: number | null;
}

type MethodName<O> = { [Key in keyof O]: O[Key] extends (...args: never[]) => unknown ? Key : never }[keyof O];
type ArgsOf<M> = M extends (...args: infer Args) => unknown ? Args : never;
type ValueOf<M> = M extends (...args: never[]) => infer T ? Awaited<T> : never;

export type { ArgsOf, MethodName, ValueOf };

/** The ways to run a call. Depend on this to be able to pass a fake in tests. `D` is the default fallback's value. */
export interface Executor<D = never> {
  execute<T, F = D>(target: (context: Context) => T, options?: CallOptions<F>): Promise<Awaited<T> | Awaited<F>>;
  executeSync<T, F = D>(target: (context: Context) => T, options?: CallOptions<F>): T | F;
  tryExecute<T>(target: (context: Context) => T, options?: TryOptions): Promise<Result<Awaited<T>>>;
  tryExecuteSync<T>(target: (context: Context) => T, options?: TryOptions): Result<T>;
  executeMethod<O extends object, Name extends MethodName<O>, F = D>(
    object: O,
    name: Name,
    args?: ArgsOf<O[Name]>,
    options?: CallOptions<F>,
  ): Promise<ValueOf<O[Name]> | Awaited<F>>;
}

/** Told how calls and the circuit fare. Each method is optional. */
export interface Monitor {
  logSuccess?(milliseconds: number): void;
  logFailure?(milliseconds: number): void;
  /** The circuit has left the closed state. */
  logOpened?(): void;
  logClosed?(): void;
  /** A fallback has swallowed this error. */
  logError?(error: Anything): void;
}

/** Decides in place of the circuit: a call is rejected when `isOpened()` and not `canPerformHealthCheck()`. */
export interface CircuitState<Token = Anything> {
  isClosed(): boolean;
  isOpened(): boolean;
  canPerformHealthCheck(): boolean;
  getSummary(): string;
  reset(): void;
  trackRequestStart(): Token;
  trackRequestSuccess(token: Token): void;
  trackRequestFailure(token: Token, error: Anything): void;
  trackRequestFallback(error: Anything): void;
  /** Without this, an ignored call is reported as a success. */
  trackRequestIgnored?(token: Token): void;
}

/** Keeps a breaker's failures, as Unix milliseconds. Calls never wait for a promise that it returns. */
export interface FailureStorage {
  fail(at: number): unknown;
  clear(): unknown;
  allSince(at: number): readonly number[] | PromiseLike<readonly number[]>;
  lastFailureTime(): number | null | PromiseLike<number | null>;
}
