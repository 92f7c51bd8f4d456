// The other side of bindings-js-bridge, which says what each function does. The numbers here follow the order there.

export interface Core {
  events(id: number): string;
  mail(): string;
  give(text: string): void;
  parse(what: Parse, key: string): string;

  create(name: string, registry: number, flags: number, now: number, seed: number): string;
  dropBreaker(id: number, reuse: boolean): void;
  absorb(id: number, now: number, generation: number, admitted: number, succeeded: number): void;
  listen(id: number, now: number, heard: number): void;
  configure(id: number, now: number): string;
  control(id: number, now: number, action: Control, period: number): void;
  observe(id: number, now: number, opened: boolean, refusing: boolean): void;
  reportOn(id: number, now: number, what: Reading): string;
  storageJob(id: number, now: number, unixMs: number): void;
  storageReply(id: number, now: number, unixMs: number, job: number, reply: number, text: string): void;

  start(id: number, now: number): void;
  settle(id: number, now: number, report: Report, asked: number, ticket: number, started: number, tag: number): void;
  begin(id: number, now: number, plan: number, timeout: number): void;
  adopt(
    id: number,
    now: number,
    generation: number,
    admitted: number,
    succeeded: number,
    began: number,
    allowance: number,
    ticket: number,
    successes: number,
    plan: number,
    report: number,
    asked: number,
  ): void;
  resume(call: number, now: number): void;
  report(call: number, now: number, report: Report, asked: number): void;
  text(id: number, what: Text, allowed: number): string;

  createRegistry(): string;
  configureRegistry(registry: number): string;
  dropRegistry(registry: number): void;
  clear(registry: number): void;
  touch(registry: number, name: string): void;
  released(): string;
  members(registry: number, all: boolean): string;
  bulkheads(registry: number): string;
  prometheus(registry: number): string;

  createGuard(types: number): string;
  dropGuard(guard: number): void;
  guardAdmit(guard: number, now: number, unixMs: number, name: string): number;
  guardSnapshot(guard: number, now: number): string;
  httpIsFailure(status: number): boolean;
  httpRetryAfter(header: string, unixMs: number): number;
  httpMayRetry(method: string, hasKey: boolean, canResend: boolean): boolean;
  httpBreakerName(url: string): string;
}

/** What only the napi engine has. */
export interface Native {
  pathOf(path: string | URL): string;
  load(path: string): string;
  reload(registry: number): string;
  watch(registry: number, ping: () => void): boolean;
  exchange(registry: number, last: boolean): Promise<boolean>;
  closeNow(registry: number): void;
}

/** Stands for a time or a number that is absent. */
export const NONE = -1;

export const enum Slot {
  Events,
  Mail,
  Shared,
  Judged,
  Generation,
  FirstTicket,
  NextTicket,
  Successes,
  LaneUntil,
  Allowance,
  Value,
  Released,
  Step,
  Until,
  Attempts,
  MayRetry,
  Allowed,
  Tracked,
  Overrun,
  Status,
  Answer,
  Fallback,
  Elapsed,
  Reason,
  RetryAfter,
  Started,
  Tag,
  Length,
}

export const enum Step {
  Run,
  Wait,
  Done,
}

export const enum Answer {
  Target,
  Timeout,
  Rejection,
}

export const enum Plan {
  Fallback = 1,
  Returning = 2,
  Impatient = 4,
}

export const enum Report {
  Success = 0,
  Failure = 2,
  Ignored = 4,
  TimedOut = 6,
  Cancelled = 8,
  /** Added to a failure or a timeout that may be retried, and to a cancellation that was a timeout. */
  Flag = 1,
}

export const enum Judged {
  Not,
  Success,
  Failure,
  Ignored,
}

export const enum Control {
  State,
  Reset,
  Trip,
  RecordFallback,
  EndOverrun,
}

export const enum Reading {
  Snapshot,
  Summary,
}

export const enum Text {
  Rejection,
  RejectionSummary,
  Timeout,
  Bulkhead,
}

export const enum Parse {
  Duration,
  Span,
  Timeout,
  Name,
}

export { REASONS, STATES, STATUSES } from "./words.js";

/** V8 boxes each field that is given a number from a `Float64Array`, even a whole one, unless it has been through this. */
export const unboxed = (value: number): number => ((value | 0) === value ? value | 0 : value);
