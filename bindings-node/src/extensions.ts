// Calls the methods of a monitor or a custom state by the core's numbers. What they throw becomes a warning.

import { atOnce } from "./hooks.js";
import { safely } from "./listeners.js";
import { checkOverflow } from "./overflow.js";
import { MonitorMethod, StateMethod } from "./records.js";
import type { CircuitState, Monitor } from "./types.js";

export function callMonitor(monitor: Monitor | undefined, method: MonitorMethod, duration = 0, error?: unknown): void {
  safely(() => {
    switch (method) {
      case MonitorMethod.LogSuccess:
        return monitor?.logSuccess?.(duration);
      case MonitorMethod.LogFailure:
        return monitor?.logFailure?.(duration);
      case MonitorMethod.LogOpened:
        return monitor?.logOpened?.();
      case MonitorMethod.LogClosed:
        return monitor?.logClosed?.();
      case MonitorMethod.LogError:
        return monitor?.logError?.(error);
    }
  });
}

/** Gives undefined if the method throws, unless that is because the call has used up the stack. */
export function callState(state: CircuitState, method: StateMethod, token?: unknown, error?: unknown): unknown {
  return safely(() => {
    switch (method) {
      case StateMethod.IsOpened:
        return atOnce(state.isOpened());
      case StateMethod.CanPerformHealthCheck:
        return atOnce(state.canPerformHealthCheck());
      case StateMethod.GetSummary:
        return state.getSummary();
      case StateMethod.Reset:
        return state.reset();
      case StateMethod.TrackStart:
        return state.trackRequestStart();
      case StateMethod.TrackSuccess:
        return state.trackRequestSuccess(token);
      case StateMethod.TrackFailure:
        return state.trackRequestFailure(token, error);
      case StateMethod.TrackIgnored:
        return state.trackRequestIgnored ? state.trackRequestIgnored(token) : state.trackRequestSuccess(token);
      case StateMethod.TrackFallback:
        return state.trackRequestFallback(error);
    }
  }, checkOverflow);
}
