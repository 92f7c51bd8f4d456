import type { CallInfo, Reason } from "./types.js";

/** The base of every error that this library makes. */
export class BreakerError extends Error {
  static {
    BreakerError.prototype.name = "BreakerError";
  }

  /** The call that ended in this error. */
  declare breakerInfo?: CallInfo;
}

/** An option or a configuration is wrong. Nothing of it was applied. */
export class ConfigError extends BreakerError {
  static {
    ConfigError.prototype.name = "ConfigError";
  }
}

/** The call was refused, and its target did not run. */
export class RejectedError extends BreakerError {
  static {
    RejectedError.prototype.name = "RejectedError";
  }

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
  static {
    CircuitOpenError.prototype.name = "CircuitOpenError";
  }

  constructor(message: string, retryAfter?: number | null, summary?: string) {
    super(message, "open", retryAfter, summary);
  }
}

/** The call ran out of time. */
export class TimeoutError extends BreakerError {
  static {
    TimeoutError.prototype.name = "TimeoutError";
  }
}

/** The target returned a value that `failIf` counts as a failure. */
export class FailedResultError<T = unknown> extends BreakerError {
  static {
    FailedResultError.prototype.name = "FailedResultError";
  }

  constructor(
    message: string,
    readonly value: T,
  ) {
    super(message);
  }
}
