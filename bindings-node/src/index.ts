export { Breaker } from "./breaker.js";
export { ManualClock } from "./clock.js";
export { engine } from "./engine.js";
export {
  BreakerError,
  CircuitOpenError,
  ConfigError,
  FailedResultError,
  InjectedError,
  RejectedError,
  TimeoutError,
} from "./errors.js";
export type { BreakerEvent, EventKind, Listener } from "./events.js";
export type { Executor } from "./executor.js";
export { type FetchOptions, wrapFetch } from "./fetch.js";
/** @internal */
export { __completeEngine, __internal } from "./internal.js";
export { type ErrorHistory, LogGuard, type LogGuardOptions } from "./log-guard.js";
export { guardConsole, pinoHooks } from "./loggers.js";
export { instrument } from "./opentelemetry.js";
export type { BreakerOptions, CallOptions, Fallback, TryOptions } from "./options.js";
export type { Permit } from "./permit.js";
export {
  type BulkheadSnapshot,
  circuitFor,
  defaultRegistry,
  Registry,
  type RegistryConfig,
  type RegistryOptions,
  type RegistrySnapshot,
} from "./registry.js";
export type { Count, Duration, Settings, Share } from "./settings.js";
export type { Snapshot } from "./snapshot.js";
export { MemoryStorage } from "./storage.js";
export type {
  CallInfo,
  CircuitState,
  Context,
  FailureStorage,
  Monitor,
  Result,
} from "./types.js";
export type { Mode, Reason, State, Status } from "./words.js";
