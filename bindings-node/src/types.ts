import type { Status } from "./words.js";

// biome-ignore lint/suspicious/noExplicitAny: anything can be thrown or returned, and only the user knows what
export type Anything = any;

// Later releases may add fields to these objects.

/** What a target is told about its attempt. */
export interface Context {
  /** Aborted when the attempt times out, loses to another of its call or is cancelled, and never after it has ended. */
  readonly signal: AbortSignal;
  /** Counts from 1. */
  readonly attempt: number;
  /** Whole milliseconds left, rounded up, or `Infinity`. */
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
