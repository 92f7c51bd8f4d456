import type { Anything, CallInfo } from "./types.js";
import type { Reason } from "./words.js";

/** The base of every error that this library makes. */
export class BreakerError extends Error {
  /** The call that ended in this error. */
  declare breakerInfo?: CallInfo;
  /** One for each class, such as `ERR_BREAKER_OPEN`. It will not change. */
  declare code: string;
  /** The name of the breaker that this error is about, if it is about one. */
  declare breaker: string | null;

  /** Never throws. Of the cause it gives only the name, message and code, since the rest may hold secrets. */
  toJSON(): Record<string, unknown> {
    const { name, message, code, breaker, breakerInfo, cause } = this;
    const json: Record<string, unknown> = { name, message, code, breaker, breakerInfo };
    // A field may lead back to this error.
    if (copying) return json;
    for (const [key, value] of Object.entries(this)) json[key] = copy(value);
    if (cause !== undefined) json.cause = copy(cause, true);
    return json;
  }
}

let copying = false;

/** `value` as JSON can hold it, or null if it cannot. With `brief`, only what names an error. */
function copy(value: Anything, brief?: boolean): unknown {
  copying = true;
  try {
    const named = (key: string): unknown[] => [key, Object(value[key]) === value[key] ? undefined : value[key]];
    if (brief && Object(value) === value) value = Object.fromEntries(["name", "message", "code"].map(named));
    return JSON.parse(JSON.stringify(value, (_, part) => (typeof part === "bigint" ? `${part}` : part)));
  } catch {
    return null;
  } finally {
    copying = false;
  }
}

/** An option or a configuration is wrong. Nothing of it was applied. */
export class ConfigError extends BreakerError {}

/** The call was refused, and its target did not run. */
export class RejectedError extends BreakerError {
  constructor(message: string, reason: Reason, retryAfter?: number | null, summary?: string);
  /** @internal */
  constructor(message: string, reason: Reason, retryAfter?: number | null, summary?: string, options?: ErrorOptions);
  constructor(
    message: string,
    readonly reason: Reason,
    /** Milliseconds until a call may be admitted, where that is known. */
    readonly retryAfter: number | null = null,
    /** The breaker's `summary()` at that moment. */
    readonly summary = "",
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The call was refused because the circuit is open. Its `cause` is the failure that opened it, if one did. */
export class CircuitOpenError extends RejectedError {
  constructor(message: string, retryAfter?: number | null, summary?: string);
  /** @internal */
  constructor(message: string, retryAfter?: number | null, summary?: string, options?: ErrorOptions);
  constructor(message: string, retryAfter?: number | null, summary?: string, options?: ErrorOptions) {
    super(message, "open", retryAfter, summary, options);
  }
}

/** The call ran out of time. */
export class TimeoutError extends BreakerError {}

/** The target returned a value that `failIf` counts as a failure. */
export class FailedResultError<T = unknown> extends BreakerError {
  constructor(
    message: string,
    readonly value: T,
  ) {
    super(message);
  }
}

/** `injectFailureRate` made this attempt fail, and its target did not run. */
export class InjectedError extends BreakerError {}

/** @internal An outage makes one for every call, and a stack trace would cost several times all the rest. */
export function rejection(
  message: string,
  reason: Reason,
  retryAfter: number | null,
  summary: string,
  opener: ErrorOptions | undefined,
): RejectedError {
  const limit = Error.stackTraceLimit;
  try {
    Error.stackTraceLimit = 0;
  } catch {
    // `Error` is frozen, so there will be a trace.
  }
  try {
    return reason === "open"
      ? new CircuitOpenError(message, retryAfter, summary, opener)
      : new RejectedError(message, reason, retryAfter, summary);
  } finally {
    if (Error.stackTraceLimit !== limit) Error.stackTraceLimit = limit;
  }
}

/** @internal */
export function madeBy<Made extends BreakerError>(breaker: string, error: Made): Made {
  error.breaker = breaker;
  return error;
}

/** @internal Names the breaker whose option was wrong. */
export function about(breaker: string, error: unknown): unknown {
  if (error instanceof ConfigError) error.breaker ??= breaker;
  return error;
}

/** @internal */
export function naming<T>(breaker: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw about(breaker, error);
  }
}

/**
 * @internal Whether a breaker of any copy of this package has refused a call. The code must be the class's:
 * an error that was only given it, such as one from another service, is a failure like any other.
 */
export function isRejection(error: unknown): error is RejectedError {
  try {
    const { code } = Object.getPrototypeOf(error ?? 0);
    return code === "ERR_BREAKER_OPEN" || code === "ERR_BREAKER_REJECTED";
  } catch {
    return false;
  }
}

// The names are spelt out, since a minifier renames classes.
for (const [{ prototype }, name, code] of [
  [BreakerError, "Breaker", ""],
  [ConfigError, "Config", "_CONFIG"],
  [RejectedError, "Rejected", "_REJECTED"],
  [CircuitOpenError, "CircuitOpen", "_OPEN"],
  [TimeoutError, "Timeout", "_TIMEOUT"],
  [FailedResultError, "FailedResult", "_FAILED_RESULT"],
  [InjectedError, "Injected", "_INJECTED"],
] as const) {
  Object.assign(prototype, { name: `${name}Error`, code: `ERR_BREAKER${code}`, breaker: null });
}
