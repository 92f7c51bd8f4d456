import { Attempt, type Cancellable, unwatch, watch } from "./attempt.js";
import { Input, Plan, Slot, Subject } from "./bridge.js";
import { type CheckedOptions, NO_OPTIONS } from "./call-options.js";
import { NONE } from "./core.js";
import { addDetails } from "./details.js";
import { FailedResultError, madeBy } from "./errors.js";
import { callMonitor } from "./extensions.js";
import { askedWait } from "./given.js";
import type { Handle } from "./handle.js";
import { atOnce, isFunction, isThenable, matches } from "./hooks.js";
import { type Admission, writePermit } from "./lane.js";
import { type InContext, noteContext } from "./listeners.js";
import { enclose, enclosing, lasting, type Nestable } from "./nesting.js";
import { guard, type Interruptible, ignore, Room, reserveStack } from "./overflow.js";
import { longestPause } from "./pauses.js";
import { within } from "./probes.js";
import { ErrorSource, Injection, InstructionKind, MonitorMethod } from "./records.js";
import type { BodyBroke } from "./rules.js";
import { blame, type Caller, perform, Task, timeoutError } from "./task.js";
import { type Alarm, INTERRUPTED, type Ring } from "./timeline.js";
import type { Context, Result } from "./types.js";

export type Target = (context: Context) => unknown;

/** Holds an attempt's context until it ends. A call does that itself, unless it is hedged. */
export interface Running extends Nestable {
  context: Attempt | undefined;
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
 * One call: it tells its task what the target did, and holds what the caller will get.
 * `run.ts` runs the target and waits, as `next` and `until` say.
 */
export class Call implements Admission, Caller, Cancellable, Interruptible, Nestable {
  /** It is `Idle` while a stream is giving its items. */
  next: InstructionKind.Run | InstructionKind.Wait | InstructionKind.Done | InstructionKind.Idle = InstructionKind.Run;
  until = Infinity;
  /** A quick success on the lane never gets one. */
  task: Task | undefined = undefined;
  /** What the latest attempt's target gave, in an async call. */
  running: Promise<unknown> | undefined = undefined;
  /** Ends the wait or the attempt that is being awaited. */
  interrupt: Ring | undefined = undefined;
  /** That of the latest wait. Left set by a stack overflow, it would keep the process alive. */
  alarm: Alarm | undefined = undefined;
  /** When the running attempt's target let the event loop go on, or 0 if pauses are not being watched. */
  awaitedSince = 0;
  /** It can be cancelled even without a signal. Only streams have this. */
  declare readonly leavable?: boolean;
  /** A promise that a stack overflow has rejected. There may have been no stack left to handle that with. */
  declare lost?: Promise<unknown>;
  /** The running attempts by number, for as long as `hedge.ts` runs them. */
  declare hedged?: Map<number, Running> | undefined;

  context: Attempt | undefined = undefined;
  outer = enclosing();
  inContext: InContext | undefined = undefined;
  // Its admission on the lane, or else the parts of the latest attempt's permit.
  began = 0;
  ticket = 0;
  successes = 0;
  tag = 0;

  private attempts = 0;
  private holding = Holding.Nothing;
  private value: unknown = undefined;
  protected error: unknown = undefined;

  constructor(
    readonly handle: Handle,
    readonly target: Target,
    readonly options: CheckedOptions = NO_OPTIONS,
    private readonly form = 0,
    /** For the fallback, after the error. */
    private readonly args?: unknown[],
  ) {}

  get command(): string | undefined {
    return this.options.command;
  }

  get done(): boolean {
    return this.next === InstructionKind.Done;
  }

  begin(): void {
    const { handle, options } = this;
    if (options.signal?.aborted) {
      // The breaker hears nothing of this call. A task that has had no input reads as cancelled.
      this.task = new Task(handle);
      this.fail(Holding.Error, options.signal.reason);
      this.next = InstructionKind.Done;
      return;
    }
    const now = handle.timeline.now();
    if (options.signal) watch(options.signal, this);
    this.inContext = noteContext?.();
    if (options.timeout < 0 && options.command === undefined && handle.admit(this, now)) {
      this.attempts = 1;
    } else {
      this.task = new Task(handle, Subject.Call, this);
      this.drive(Input.Begin, false, NONE, now);
    }
  }

  /** Runs the target, which may throw. */
  attempt(running: Running = this): unknown {
    this.release();
    const { target, until } = this;
    // Those that have ended are let go of, or calls that start one another would form an endless chain.
    this.outer &&= lasting(this.outer);
    const context = new Attempt(this.attempts, this.handle.timeline, until, this.outer);
    running.context = context;
    if (this.task?.probe) return this.probe(running, context);
    return until === Infinity && !this.outer ? target(context) : enclose(running, target, context);
  }

  private probe(running: Running, context: Attempt): unknown {
    return within(this.task?.probe, () => enclose(running, this.target, context));
  }

  /** Gives a function that makes the latest attempt the one that the next report is about, after others have begun. */
  bookmark(): () => void {
    const { attempts, until, running, began, ticket, tag } = this;
    const { attempt, allowed } = this.task as Task;
    return () => {
      Object.assign(this, { attempts, until, running, began, ticket, tag });
      Object.assign(this.task as Task, { attempt, allowed });
    };
  }

  returned(value: unknown): void {
    const { handle, attempts } = this;
    this.context = undefined;
    if (this.done) {
      this.options.rules?.dropped(value);
      return;
    }
    this.holding = Holding.Value;
    this.value = value;
    if ((handle.hooks.failIf || this.options.rules) && this.judge(value)) return;

    const now = handle.timeline.now();
    const late = now >= this.until;
    if (!late) this.awaitedSince = 0;
    const duration = this.task ? NONE : handle.count(this, now);
    if (duration < 0) {
      this.drive(Input.Succeeded, false, NONE, now);
    } else {
      this.next = InstructionKind.Done;
      this.finish();
      handle.counted(duration, this.inContext);
    }
    if (!late) this.options.rules?.succeeded?.(value, bodyReporter(handle, this), attempts);
  }

  threw(error: unknown): void {
    this.context = undefined;
    if (this.done) return;
    this.fail(Holding.Error, error);
    const input = this.options.rules?.neutral?.(error, this.attempts) ?? blame(this.handle, error);
    this.classify(input, askedWait(error), this.handle.hooks.ignore);
  }

  timedOut(): void {
    if (this.done) return;
    const { attempts } = this;
    const error = timeoutError(this.handle, this.task?.allowed ?? this.until - this.began);
    this.fail(Holding.Error, error);
    this.classify(this.localWait() === Infinity ? Input.Refused : Input.TimedOut, NONE);
    // After a refusal, or if `retryIf` threw, the core was told of no timeout, and so has not stopped the attempt.
    this.abortAttempt(error, attempts);
  }

  /** The target has returned what this form cannot take: by default, a promise in a synchronous call. */
  misused(message?: string): void {
    this.context = undefined;
    message ??= `the target returned a promise; use ${this.form & Plan.Returning ? "tryExecute" : "execute"} for it`;
    this.fail(Holding.Misuse, new TypeError(message));
    this.drive(Input.Ignored);
  }

  cancel(): void {
    try {
      guard(this, Call.giveUp);
    } catch {
      // The caller gets this error from the call. Thrown from a signal's listener, it would end the process.
    }
  }

  private static giveUp(call: Call): void {
    call.interrupt?.(INTERRUPTED);
    // A task that is doing its instructions takes no input, so `drive` looks at the signal afterwards.
    if (call.done || call.task?.busy) return;
    const reason = call.options.signal?.reason;
    call.fail(Holding.Error, reason);
    // The core holds no cancellation against a dependency that has given a first item.
    if ((call.context || call.hedged) && call.localWait() === Infinity)
      call.offLane().drive(Input.Resume).drive(Input.FirstItem);
    call.drive(Input.Cancel, reason?.name === "TimeoutError");
  }

  /** Gives the task an input, and takes over what it says comes next. */
  drive(input: Input, flag?: boolean, amount?: number, now?: number): void {
    // User code that ran meanwhile may have cancelled the call.
    if (this.done) return;
    const task = this.offLane();
    task.reported = this.error;
    if (this.awaitedSince && input !== Input.Resume) {
      task.pause = Math.max(longestPause(this.awaitedSince), this.localWait());
      this.awaitedSince = 0;
    }
    task.drive(input, flag, amount, now);
    if (input !== Input.FirstItem) task.pause = 0;
    this.attempts = task.attempt;
    this.until = task.until;
    if (task.finished) {
      if (task.endsWith === ErrorSource.Made) this.fail(Holding.Error, task.made);
      this.finish();
    } else {
      this.next = task.last === InstructionKind.Run ? InstructionKind.Run : InstructionKind.Wait;
      if (this.options.signal?.aborted) Call.giveUp(this);
      else if (task.injection && this.next === InstructionKind.Run) this.inject(task);
    }
  }

  /** Ends an attempt whose target is not to run. */
  private inject(task: Task): void {
    if (task.injection === Injection.Failure) this.threw(task.made);
    else this.timedOut();
  }

  abandon(cause: unknown): void {
    // Cancelling cannot be done again if it is cut short.
    if (this.alarm) reserveStack(Room.Plenty);
    this.handle.timeline.cancel(this.alarm);
    this.running?.catch(ignore);
    this.lost?.catch(ignore);
    if (!this.done) {
      this.fail(Holding.Error, cause);
      if (this.task || this.attempts) this.offLane().abandon(cause);
    }
    this.context = undefined;
    this.finish();
    this.interrupt?.(INTERRUPTED);
  }

  describeTo(numbers: Float64Array): void {
    const { options } = this;
    const fallback = this.fallbackSource().hasFallback;
    const alone =
      this.form & Plan.Impatient || this.leavable || options.rules?.retry === false || options.rules?.retryIf;
    numbers[Slot.Plan] =
      this.form |
      (fallback ? Plan.Fallback : 0) |
      (this.command === undefined ? 0 : Plan.Command) |
      (alone ? 0 : Plan.Hedged);
    numbers[Slot.Retries] = options.retries;
    numbers[Slot.Timeout] = this.attempts ? this.until - this.began : options.timeout;
    if (this.attempts) writePermit(numbers, this);
  }

  admitted(numbers: Float64Array, at: number): void {
    // Only a body needs them.
    if (!this.options.rules) return;
    this.ticket = numbers[at] as number;
    this.began = numbers[at + 1] as number;
    this.successes = 0;
    this.tag = numbers[at + 2] as number;
  }

  abortAttempt(reason: unknown, attempt: number): void {
    const running = this.hedged?.get(attempt) ?? this;
    const { context } = running;
    running.context = undefined;
    if (context) Attempt.abort(context, reason);
  }

  holdSlot(until: number): void {
    const { handle, running } = this;
    let held = true;
    const free = (): void => {
      if (!held) return;
      held = false;
      handle.timeline.cancel(alarm);
      perform(handle, Input.ReleaseSlot);
    };
    const alarm = handle.timeline.set(until, free, false);
    running?.then(free, free);
  }

  /** What the caller gets, or what `raise` makes of the error. */
  deliver(raise: (error: unknown) => unknown): unknown {
    const { task, holding, value, error } = this;
    if (task && holding >= Holding.BadValue)
      addDetails(error, this.handle.name, this.command ?? null, this.attempts, task);
    if (this.form & Plan.Returning && holding !== Holding.Misuse) {
      const status = task?.status ?? "ok";
      return { ok: status === "ok", status, value, error, attempts: this.attempts } as Result<unknown>;
    }
    if (task?.last === InstructionKind.Fallback) return this.fallBack(task.logError);
    return holding >= Holding.Error ? raise(error) : value;
  }

  protected fallBack(logError: boolean): unknown {
    const { error } = this;
    const { fallback } = this.fallbackSource();
    const answer = isFunction(fallback) ? fallback(error, ...(this.args ?? [])) : fallback;
    if (!logError) return answer;
    const logged = (value: unknown): unknown => {
      this.logError();
      return value;
    };
    return isThenable(answer) ? Promise.resolve(answer).then(logged) : logged(answer);
  }

  protected logError(): void {
    callMonitor(this.handle.hooks.monitor, MonitorMethod.LogError, 0, this.error);
  }

  /** An adapter's fallback yields to the breaker's own, and never answers another adapter's call. */
  private fallbackSource(): { hasFallback: boolean; fallback: unknown } {
    const { options } = this;
    const { hooks } = this.handle;
    return (options.rules ? hooks.hasOwnFallback : !options.hasFallback) ? hooks : options;
  }

  private localWait(): number {
    return this.options.rules?.localWait?.(this.attempts) ?? 0;
  }

  private offLane(): Task {
    this.task ??= new Task(this.handle, Subject.LaneCall, this);
    return this.task;
  }

  /** Reports the value if it is a failure, or if asking threw. False if it is still to be reported as a success. */
  private judge(value: unknown): boolean {
    const { handle, options } = this;
    const { failIf } = handle.hooks;
    try {
      if (!(options.rules?.failIf(value) || (failIf && atOnce(failIf(value))))) return this.done;
    } catch (error) {
      this.fail(Holding.Error, error);
      this.drive(Input.Ignored);
      return true;
    }
    this.holding = Holding.BadValue;
    const message = `the call through breaker ${JSON.stringify(handle.name)} returned a failure`;
    this.error = madeBy(handle.name, new FailedResultError(message, value));
    this.classify(Input.Failed, options.rules?.askedWait(value) ?? NONE);
    return true;
  }

  /** Reports a failure unless it is to be ignored, and whether to retry. A classifier's error takes over the call. */
  private classify(input: Input, asked: number, ignores?: (error: unknown) => unknown): void {
    const { retryIf } = this.handle.hooks;
    const { rules } = this.options;
    let retry = rules?.retry !== false && rules?.retryIf?.(this.error) !== false;
    // Only the core knows whether `retryIf` is worth asking.
    if (retry && retryIf && !this.task) this.drive(Input.Resume);
    try {
      if (ignores && matches(ignores, this.error)) input = Input.Ignored;
      else if (retry && retryIf && input !== Input.Ignored)
        retry = !!this.task?.mayRetry && matches(retryIf, this.error);
    } catch (error) {
      this.fail(Holding.Error, error);
      input = Input.Ignored;
    }
    this.drive(input, retry, asked);
  }

  private finish(): void {
    this.next = InstructionKind.Done;
    if (this.options.signal) unwatch(this.options.signal, this);
  }

  private fail(holding: Holding, error: unknown): void {
    this.release();
    this.holding = holding;
    this.error = error;
  }

  /** Lets go of what the last attempt gave. */
  release(): void {
    if (this.holding === Holding.Nothing) return;
    if (this.holding <= Holding.BadValue) this.options.rules?.dropped(this.value);
    this.holding = Holding.Nothing;
    this.value = this.error = undefined;
  }
}

/** It is made out here so that it holds neither the call nor its value, whose collection an adapter may wait for. */
function bodyReporter(handle: Handle, { began, ticket, successes, tag }: Admission): BodyBroke {
  const describeTo = (numbers: Float64Array): void => writePermit(numbers, { began, ticket, successes, tag });
  let reported = false;
  return (how, error, waited, pause = 0) => {
    if (reported) return;
    reported = true;
    const task = new Task(handle, Subject.Nothing, { describeTo });
    task.reported = error;
    task.pause = pause;
    task.drive(how, false, waited);
  };
}
