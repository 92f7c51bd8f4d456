import { core, read } from "#platform";
import { Attempt, type Cancellable, unwatch, watch } from "./attempt.js";
import { Answer, Control, NONE, Plan, Report, Slot, STATUSES, Step, Text } from "./core.js";
import { FailedResultError, TimeoutError } from "./errors.js";
import { askedWait } from "./given.js";
import { atOnce, isFunction, isThenable } from "./hooks.js";
import { type Link, type Source, waiters } from "./link.js";
import { NO_TERMS, type Terms } from "./terms.js";
import type { CallInfo, Context, Result, Status } from "./types.js";

export type Target = (context: Context) => unknown;

/** What a call that has left the lane, or never was on it, holds. */
class Progress {
  /** Its number in the core. */
  id = NONE;
  mayRetry = false;
  allowed = NONE;
  /** The custom state's. */
  token: unknown;
  status: Status = "ok";
  answer = Answer.Target;
  useFallback = false;
  elapsed = 0;
}

const enum Holding {
  Nothing,
  Value,
  /** A value that counts as a failure. */
  BadValue,
  Error,
  /** An error of the caller's own code, which even the returning forms throw. */
  Misuse,
}

/**
 * One call: it tells the core what the target did, and holds what the caller will get.
 * `drive.ts` runs the target and waits, as `step` and `until` say.
 */
export class Call implements Source, Cancellable {
  step = Step.Run;
  until = Infinity;
  /** Until when the target that has just timed out may keep its slot. */
  overrun = NONE;
  /** Ends the wait or the attempt that is being awaited. */
  interrupt: (() => void) | undefined;

  private attempts = 0;
  private context: Attempt | undefined;
  private holding = Holding.Nothing;
  private value: unknown;
  private error: unknown;
  private progress: Progress | undefined;
  // As of its admission on the lane.
  private began = 0;
  private ticket = 0;
  private successes = 0;

  constructor(
    readonly link: Link,
    readonly target: Target,
    readonly terms: Terms = NO_TERMS,
    private readonly form = 0,
    /** For the fallback, after the error. */
    private readonly args?: unknown[],
  ) {}

  get command(): string | undefined {
    return this.terms.command;
  }

  begin(): void {
    const { link, terms } = this;
    if (terms.signal?.aborted) {
      // The breaker hears nothing of this call.
      this.fail(Holding.Error, terms.signal.reason);
      this.step = Step.Done;
      this.progress = Object.assign(new Progress(), { status: "cancelled" });
      return;
    }
    const now = link.consult(true);
    if (terms.signal) watch(terms.signal, this);
    if (link.until < 0 || terms.timeout >= 0 || terms.command !== undefined) {
      this.beginInCore(now);
      return;
    }
    this.began = now;
    this.until = this.began + link.allowance;
    this.ticket = link.nextTicket + link.admitted++;
    this.successes = link.successes + link.succeeded;
    this.attempts = 1;
  }

  resume(): void {
    if (this.step === Step.Done) return;
    const now = this.link.consult(true);
    this.link.enter(now);
    core.resume(this.adopted().id, now);
    this.advance();
  }

  /** The wait is over, though it may not have been awaited yet. */
  wake(): void {
    this.until = 0;
    this.interrupt?.();
  }

  /** Runs the target, which may throw. */
  attempt(): unknown {
    this.release();
    this.context = new Attempt(this.attempts, this.link.timeline, this.until);
    const { target } = this;
    return target(this.context);
  }

  returned(value: unknown): void {
    const { link } = this;
    if (this.step === Step.Done) {
      this.terms.rules?.dropped(value);
      return;
    }
    this.holding = Holding.Value;
    this.value = value;
    if ((link.hooks.failIf || this.terms.rules) && this.judge(value)) return;

    const now = link.timeline.now();
    if (this.progress || now >= link.until || now >= this.until || this.ticket < link.firstTicket) {
      this.report(Report.Success, NONE, now);
      return;
    }
    this.finish();
    // The core must not take a breaker for busier than it is, or a registry would never let go of it.
    if (++link.succeeded > link.admitted) link.refresh();
  }

  threw(error: unknown): void {
    if (this.step === Step.Done) return;
    this.fail(Holding.Error, error);
    const { ignore } = this.link.hooks;
    this.classify(() => (ignore && atOnce(ignore(error)) ? Report.Ignored : Report.Failure), askedWait(error));
  }

  timedOut(): void {
    if (this.step === Step.Done) return;
    const { context } = this;
    const error = this.timeoutError(this.adopted().allowed);
    this.fail(Holding.Error, error);
    this.classify(() => Report.TimedOut, NONE);
    if (context) Attempt.abort(context, error);
  }

  misused(error: unknown): void {
    this.fail(Holding.Misuse, error);
    this.report(Report.Ignored, NONE);
  }

  cancel(): void {
    const { context, terms } = this;
    const reason = terms.signal?.reason;
    const running = this.step === Step.Run && this.holding === Holding.Nothing;
    this.fail(Holding.Error, reason);
    this.report(Report.Cancelled + (reason?.name === "TimeoutError" ? Report.Flag : 0), NONE);
    if (running && context) Attempt.abort(context, reason);
    this.interrupt?.();
  }

  endOverrun(): void {
    this.link.control(Control.EndOverrun);
  }

  /** What the caller gets, or what `raise` makes of the error. */
  deliver(raise: (error: unknown) => unknown): unknown {
    const { progress, holding, value, error } = this;
    if (progress && holding >= Holding.BadValue) this.describe(progress);
    if (this.form & Plan.Returning && holding !== Holding.Misuse) {
      const status = progress?.status ?? "ok";
      return { ok: status === "ok", status, value, error, attempts: this.attempts } as Result<unknown>;
    }
    if (progress?.useFallback) return this.fallBack();
    return holding >= Holding.Error ? raise(error) : value;
  }

  errorFor(kind: string): { error: unknown } | undefined {
    const applies = kind === "rejected" ? this.progress?.answer === Answer.Rejection : kind !== "started";
    return applies && this.holding >= Holding.BadValue ? { error: this.error } : undefined;
  }

  private fallBack(): unknown {
    const { link, terms, error } = this;
    const { fallback } = terms.hasFallback ? terms : link.hooks;
    const answer = isFunction(fallback) ? fallback(error, ...(this.args ?? [])) : fallback;
    if (!link.hooks.monitor) return answer;
    const swallowed = (value: unknown): unknown => {
      link.swallowed(error);
      return value;
    };
    return isThenable(answer) ? Promise.resolve(answer).then(swallowed) : swallowed(answer);
  }

  private plan(): number {
    return this.form | (this.terms.hasFallback || this.link.hooks.hasFallback ? Plan.Fallback : 0);
  }

  private beginInCore(now: number): void {
    const { link, terms } = this;
    if (terms.command !== undefined) core.give(terms.command);
    core.begin(link.enter(now), now, this.plan(), terms.timeout);
    this.progress = new Progress();
    this.advance();
  }

  private adopted(): Progress {
    return this.progress ?? this.leaveLane(this.began, NONE, NONE);
  }

  private leaveLane(now: number, report: number, asked: number): Progress {
    const { link, began, until, ticket, successes } = this;
    const { id, generation, admitted, succeeded } = link;
    core.adopt(
      id,
      now,
      generation,
      admitted,
      succeeded,
      began,
      until - began,
      ticket,
      successes,
      this.plan(),
      report,
      asked,
    );
    link.handedIn();
    this.progress = new Progress();
    this.advance();
    return this.progress;
  }

  /** Reports the value if it is a failure, or if asking threw. */
  private judge(value: unknown): boolean {
    const { link, terms } = this;
    const { failIf } = link.hooks;
    try {
      if (!(terms.rules?.failIf(value) || (failIf && atOnce(failIf(value))))) return this.step === Step.Done;
    } catch (error) {
      this.fail(Holding.Error, error);
      this.report(Report.Ignored, NONE);
      return true;
    }
    this.holding = Holding.BadValue;
    this.error = new FailedResultError(
      `the call through breaker ${JSON.stringify(link.name)} returned a failure`,
      value,
    );
    this.classify(() => Report.Failure, terms.rules?.askedWait(value) ?? NONE);
    return true;
  }

  /** Reports what `decide` says, asking whether to retry if that matters. A classifier's error takes over the call. */
  private classify(decide: () => Report, asked: number): void {
    let report: Report;
    try {
      report = decide();
      const { retryIf } = this.link.hooks;
      const open = report !== Report.Ignored && this.terms.rules?.retry !== false;
      if (open && (!retryIf || (this.adopted().mayRetry && atOnce(retryIf(this.error))))) report += Report.Flag;
    } catch (error) {
      this.fail(Holding.Error, error);
      report = Report.Ignored;
    }
    this.report(report, asked);
  }

  private report(report: Report, asked: number, now = this.link.timeline.now()): void {
    // User code that ran meanwhile may have cancelled the call.
    if (this.step === Step.Done) return;
    if (this.progress) {
      this.link.enter(now);
      core.report(this.progress.id, now, report, asked);
      this.advance();
    } else {
      this.leaveLane(now, report, asked);
    }
    this.link.store();
  }

  /** Reads the core's answer, and then lets the custom state and the listeners know. */
  private advance(): void {
    const { link } = this;
    const progress = this.progress as Progress;
    let events = link.leave();
    const judged = read(Slot.Judged);
    const tracked = read(Slot.Tracked);
    progress.id = read(Slot.Value);
    progress.mayRetry = read(Slot.MayRetry) > 0;
    progress.allowed = read(Slot.Allowed);
    this.attempts = read(Slot.Attempts);
    // The core says this once, and a cancellation may follow before it is acted on.
    this.overrun = Math.max(this.overrun, read(Slot.Overrun));
    this.until = read(Slot.Until);
    if (this.step === Step.Wait) waiters.delete(progress.id);
    this.step = read(Slot.Step);
    if (this.step === Step.Wait) waiters.set(progress.id, this);
    if (this.step === Step.Done) this.conclude(progress);

    const { state } = link;
    if (state) {
      events = state.settle(judged, progress.token, this.error, events);
      if (tracked) progress.token = state.start();
      if (progress.useFallback) state.fallback(this.error);
    }
    link.publish(events, this);
  }

  private conclude(progress: Progress): void {
    progress.status = STATUSES[read(Slot.Status)] as Status;
    progress.answer = read(Slot.Answer);
    progress.useFallback = read(Slot.Fallback) > 0;
    progress.elapsed = read(Slot.Elapsed);
    if (progress.answer === Answer.Rejection) this.fail(Holding.Error, this.link.rejection());
    else if (this.attempts === 0 && progress.answer === Answer.Timeout) this.fail(Holding.Error, this.timeoutError(0));
    this.finish();
  }

  private finish(): void {
    this.step = Step.Done;
    if (this.terms.signal) unwatch(this.terms.signal, this);
  }

  private fail(holding: Holding, error: unknown): void {
    this.release();
    this.holding = holding;
    this.error = error;
  }

  /** Lets go of what the last attempt gave. */
  private release(): void {
    if (this.holding === Holding.Nothing) return;
    if (this.holding <= Holding.BadValue) this.terms.rules?.dropped(this.value);
    this.holding = Holding.Nothing;
    this.value = this.error = undefined;
  }

  private timeoutError(allowed: number): TimeoutError {
    return new TimeoutError(core.text(this.link.id, Text.Timeout, allowed));
  }

  private describe({ status, elapsed, allowed }: Progress): void {
    const { link, command = null, attempts, error } = this;
    const timeout = allowed < 0 ? null : allowed;
    const value: CallInfo = {
      breaker: link.name,
      command,
      bulkhead: link.bulkhead(),
      status,
      attempts,
      elapsed,
      timeout,
    };
    try {
      if (Object(error) !== error) return;
      Object.defineProperty(error, "breakerInfo", { value, writable: true, configurable: true });
    } catch {
      // It is frozen, and goes to the caller without.
    }
  }
}
