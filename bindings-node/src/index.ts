export { ManualClock } from "./clock.js";
export {
  BreakerError,
  CircuitOpenError,
  ConfigError,
  FailedResultError,
  RejectedError,
  TimeoutError,
} from "./errors.js";
export type { BreakerOptions, CallOptions, Count, Duration, Fallback, Settings, Share, TryOptions } from "./options.js";
export type {
  CallInfo,
  CircuitState,
  Context,
  Executor,
  FailureStorage,
  Mode,
  Monitor,
  Reason,
  Result,
  Snapshot,
  State,
  Status,
} from "./types.js";
