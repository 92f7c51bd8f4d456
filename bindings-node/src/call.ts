import { core, read } from "#platform";
import { Attempt, type Cancellable, unwatch, watch } from "./attempt.js";
import { Answer, Control, NONE, Parse, Plan, Report, Slot, STATUSES, Step, Text } from "./core.js";
import { FailedResultError, TimeoutError } from "./errors.js";
import { askedWait, parse, span } from "./given.js";
import { isFunction, isThenable } from "./hooks.js";
import type { Link, Source } from "./link.js";
import type { Anything, CallOptions } from "./options.js";
import { type CallRules, RULES } from "./rules.js";
import type { CallInfo, Context, Result, Status } from "./types.js";

export type Target = (context: Context) => unknown;

/** What the caller asked for, checked. */
export interface Terms {
  hasFallback: boolean;
  fallback: unknown;
  timeout: number;
  command: string | undefined;
  signal: AbortSignal | undefined;
  rules: CallRules<unknown> | undefined;
}

export function readTerms(options: CallOptions<unknown, Anything>): Terms {
  if (typeof options !== "object") throw new TypeError("call options must be an object, such as { fallback }");
  const { fallback, timeout, command, signal, [RULES]: rules } = options as Anything;
  if (command != null && typeof command !== "string") throw new TypeError("command must be a string");
  if (command != null) parse(Parse.Name, "command", command);
  if (signal != null && !isFunction(signal.addEventListener)) throw new TypeError("signal must be an AbortSignal");
  return {
    hasFallback: "fallback" in options,
    fallback,
    timeout: timeout == null ? NONE : span("timeout", timeout, Parse.Timeout),
    command: command ?? undefined,
    signal: signal ?? undefined,
    rules,
  };
}

const NO_TERMS = /* @__PURE__ */ readTerms({});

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

  get id(): number {
    return this.progress?.id ?? NONE;
  }

  get command(): string | undefined {
    return this.terms.command;
  }

  begin(): void {
    const { link, terms } = this;
    if (!isFunction(this.target)) throw new TypeError("the target must be a function");
    if (terms.signal) {
      if (terms.signal.aborted) return this.neverBegin(terms.signal.reason);
      watch(terms.signal, this);
    }
    if (link.until < 0 || terms.timeout >= 0 || terms.command !== undefined) return this.beginInCore();
    this.began = link.timeline.now();
    this.until = this.began + link.allowance;
    this.ticket = link.nextTicket + link.admitted++;
    this.successes = link.successes + link.succeeded;
    this.attempts = 1;
  }

  resume(): void {
    if (this.step === Step.Done) return;
    const now = this.link.consult(true);
    this.link.enter(now);
    core.resume(this.id, now);
    this.advance();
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
    if (this.step === Step.Done) return this.terms.rules?.dropped(value);
    this.holding = Holding.Value;
    this.value = value;
    if ((link.hooks.failIf || this.terms.rules) && this.judge(value)) return;

    const now = link.timeline.now();
    if (this.progress || now >= link.until || now >= this.until || this.ticket < link.firstTicket) {
      return this.report(Report.Success, NONE, now);
    }
    this.finish();
    // The core must not take a breaker for busier than it is, or a registry would never let go of it.
    if (++link.succeeded > link.admitted) link.refresh();
  }

  threw(error: unknown): void {
    if (this.step === Step.Done) return;
    this.fail(Holding.Error, error);
    const { ignore } = this.link.hooks;
    this.classify(() => (ignore && ask(ignore, error) ? Report.Ignored : Report.Failure), askedWait(error));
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

  /** What the caller gets, returned or thrown. */
  deliver(): unknown {
    const { progress, holding, value, error } = this;
    if (progress && holding >= Holding.BadValue) this.describe(progress);
    if (this.form & Plan.Returning && holding !== Holding.Misuse) {
      const status = progress?.status ?? "ok";
      return { ok: status === "ok", status, value, error, attempts: this.attempts } as Result<unknown>;
    }
    if (progress?.useFallback) {
      const { fallback } = this.terms.hasFallback ? this.terms : this.link.hooks;
      return isFunction(fallback) ? fallback(error, ...(this.args ?? [])) : fallback;
    }
    if (holding >= Holding.Error) throw error;
    return value;
  }

  errorFor(kind: string): { error: unknown } | undefined {
    const applies = kind === "rejected" ? this.progress?.answer === Answer.Rejection : kind !== "started";
    return applies && this.holding >= Holding.BadValue ? { error: this.error } : undefined;
  }

  private plan(): number {
    return this.form | (this.terms.hasFallback || this.link.hooks.hasFallback ? Plan.Fallback : 0);
  }

  /** The caller has cancelled already, so the breaker hears nothing of the call. */
  private neverBegin(reason: unknown): void {
    this.fail(Holding.Error, reason);
    this.step = Step.Done;
    this.progress = Object.assign(new Progress(), { status: "cancelled" });
  }

  private beginInCore(): void {
    const { link, terms } = this;
    const now = link.consult(true);
    if (terms.command !== undefined) core.give(terms.command);
    core.begin(link.enter(now), now, this.plan(), terms.timeout);
    this.progress = new Progress();
    this.advance();
  }

  /** Takes the call off the lane, if it is on it. */
  private adopted(): Progress {
    if (this.progress) return this.progress;
    const { link, began } = this;
    core.adopt(link.enter(began), began, this.plan(), this.ticket, this.successes, this.until - began);
    this.progress = new Progress();
    this.advance();
    return this.progress;
  }

  /** Reports the value if it is a failure, or if asking threw. */
  private judge(value: unknown): boolean {
    const { link, terms } = this;
    const { failIf } = link.hooks;
    try {
      if (!(terms.rules?.failIf(value) || (failIf && ask(failIf, value)))) return this.step === Step.Done;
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
      if (open && (!retryIf || (this.adopted().mayRetry && ask(retryIf, this.error)))) report += Report.Flag;
    } catch (error) {
      this.fail(Holding.Error, error);
      report = Report.Ignored;
    }
    this.report(report, asked);
  }

  private report(report: Report, asked: number, now = this.link.timeline.now()): void {
    // User code that ran meanwhile may have cancelled the call.
    if (this.step === Step.Done) return;
    const { id } = this.adopted();
    this.link.enter(now);
    core.report(id, now, report, asked);
    this.advance();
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
    this.overrun = read(Slot.Overrun);
    this.until = read(Slot.Until);
    this.step = read(Slot.Step);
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
      if (Object(error) === error)
        Object.defineProperty(error, "breakerInfo", { value, writable: true, configurable: true });
    } catch {
      // It is frozen, and goes to the caller without.
    }
  }
}

/** Calls a classifier. A promise would count as yes, whatever came of it. */
function ask(classifier: (subject: unknown) => unknown, subject: unknown): unknown {
  const answer = classifier(subject);
  if (!isThenable(answer)) return answer;
  answer.then(undefined, () => {});
  throw new TypeError("ignore, failIf and retryIf must answer at once, not with a promise");
}
