import type { CallInfo } from "./types.js";
import type { Reason } from "./words.js";

/** The base of every error that this library makes. */
export class BreakerError extends Error {
  /** The call that ended in this error. */
  declare breakerInfo?: CallInfo;
}

/** An option or a configuration is wrong. Nothing of it was applied. */
export class ConfigError extends BreakerError {}

/** The call was refused, and its target did not run. */
export class RejectedError extends BreakerError {
  constructor(
    message: string,
    readonly reason: Reason,
    /** Milliseconds until a call may be admitted, where that is known. */
    readonly retryAfter: number | null = null,
    /** The breaker's `summary()` at that moment. */
    readonly summary = "",
  ) {
    super(message);
  }
}

/** The call was refused because the circuit is open. */
export class CircuitOpenError extends RejectedError {
  constructor(message: string, retryAfter?: number | null, summary?: string) {
    super(message, "open", retryAfter, summary);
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

/** @internal An outage makes one for every call, and a stack trace would cost several times all the rest. */
export function rejection(message: string, reason: Reason, retryAfter: number | null, summary: string): RejectedError {
  const limit = Error.stackTraceLimit;
  try {
    Error.stackTraceLimit = 0;
  } catch {
    // `Error` is frozen, so there will be a trace.
  }
  try {
    return reason === "open"
      ? new CircuitOpenError(message, retryAfter, summary)
      : new RejectedError(message, reason, retryAfter, summary);
  } finally {
    if (Error.stackTraceLimit !== limit) Error.stackTraceLimit = limit;
  }
}

// Spelt out, since a minifier renames classes.
const TYPES = { BreakerError, ConfigError, RejectedError, CircuitOpenError, TimeoutError, FailedResultError };
for (const [name, type] of Object.entries(TYPES)) type.prototype.name = name;
