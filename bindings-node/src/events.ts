import type { RejectedError } from "./errors.js";
import type { Anything } from "./options.js";
import type { Reason, State, Status } from "./types.js";

interface OfCall {
  command?: string;
  /** The shared bulkhead, if the breaker uses one. */
  bulkhead?: string;
}

interface OfAttempt extends OfCall {
  /** Milliseconds. */
  duration: number;
}

/** What each kind of event has beside `kind` and `breaker`. Later releases may add kinds and fields. */
export interface EventFields {
  started: OfCall;
  success: OfAttempt;
  failure: OfAttempt & { error?: Anything; timedOut: boolean };
  ignored: OfAttempt & { error?: Anything };
  rejected: OfCall & { error: RejectedError; reason: Reason; retryAfter: number | null; dryRun: boolean };
  retry: OfCall & { error: Anything; attempt: number; delay: number };
  fallback: OfCall & { error: Anything };
  completed: OfAttempt & {
    error?: Anything;
    status: Status;
    targetDuration: number;
    attempts: number;
    form: "throw" | "return";
  };
  opened: {
    previous: State;
    /** The option whose rule was met, or `trip`, `force_open`, `custom_state` or `fleet`. */
    rule: string | null;
    windowCalls: number;
    windowFailures: number;
    windowSlow: number;
    consecutiveFailures: number;
    retryAfter: number | null;
  };
  half_opened: unknown;
  closed: unknown;
  store_error: { message: string; error: Anything };
}

export type EventKind = keyof EventFields;

export type BreakerEvent<Kind extends EventKind = EventKind> = {
  [Each in Kind]: { kind: Each; breaker: string } & EventFields[Each];
}[Kind];

export type Listener<Kind extends EventKind = EventKind> = (event: BreakerEvent<Kind>) => unknown;
