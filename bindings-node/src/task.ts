// The interpreter. The core says all that is to be done and in which order, and a task does it.

import { buffer, core, native } from "#platform";
import { Column, Given, Input, RECORDS_SHOWN, RUN_PERMIT, Slot, Subject, Text } from "./bridge.js";
import { NONE, RECORD_LENGTH } from "./core.js";
import { CircuitOpenError, InjectedError, isRejection, madeBy, rejection, TimeoutError } from "./errors.js";
import type { BreakerEvent } from "./events.js";
import { callMonitor, callState } from "./extensions.js";
import type { Backing, Handle } from "./handle.js";
import { matches } from "./hooks.js";
import type { InContext } from "./listeners.js";
import { read, small } from "./numbers.js";
import { guard, type Interruptible, Room, recover, reserveStack } from "./overflow.js";
import { endProbe, endStaleProbes, type Probe, probeAround, startProbe } from "./probes.js";
import {
  CommandSource,
  ErrorSource,
  EventNumber,
  FallbackValue,
  HoldSlotValue,
  Injection,
  InstructionKind,
  MakeRejectionValue,
  MakeTimeoutValue,
  MonitorValue,
  RunValue,
  readEvent,
  StateMethod,
  type StorageMethod,
  StorageValue,
  WaitValue,
} from "./records.js";
import { doJob, type Reply } from "./storage.js";
import type { CircuitState, FailureStorage } from "./types.js";
import { REASONS, type Reason, STATUSES, type Status } from "./words.js";

/** What only a whole call can do for its task. */
export interface Caller {
  readonly command: string | undefined;
  /** That in which it began, if calls are traced. */
  readonly inContext: InContext | undefined;
  /** Fills the slots of a new call, of its broken body or of a permit from the lane. */
  describeTo(numbers: Float64Array): void;
  /** Takes the parts of an attempt's permit, which begin at this place. */
  admitted(numbers: Float64Array, at: number): void;
  abortAttempt(reason: unknown, attempt: number): void;
  holdSlot(until: number): void;
}

let numbersUsed = 0;
const freeNumbers: number[] = [];
// Whose records the buffer shows, and from which position in that task's list.
let shownTask = NONE;
let shownFrom = 0;
let lastText = "";

/** One call, permit, reading or control. */
export class Task implements Interruptible {
  /** Its number in the core, from its first input on. Once it has finished, another task may have it. */
  number = NONE;
  finished = false;
  /** Its instructions are being done, so it can take no input from user code. */
  busy = false;

  // What the last instruction said.
  last = InstructionKind.Idle;
  attempt = 1;
  until = NONE;
  allowed = NONE;
  mayRetry = false;
  resumeAt = NONE;
  /** For a failure, the error is `made`. */
  injection = Injection.None;
  status: Status = "cancelled";
  elapsed = 0;
  logError = false;
  bulkhead: string | undefined = undefined;
  endsWith = ErrorSource.None;
  probe: Probe | undefined = undefined;

  /** The longest pause during the attempt that is ending. */
  pause = 0;

  // The errors that instructions refer to.
  reported: unknown = undefined;
  made: unknown = undefined;
  private reply: Reply | undefined = undefined;

  /** What the custom state last gave as its summary. */
  summary: string | undefined = undefined;
  private tokens: unknown[] | undefined = undefined;
  private holdsState = false;
  /** That of the next record in its list. */
  private position = 0;

  constructor(
    private readonly handle: Handle,
    public subject = Subject.Nothing,
    private readonly caller?: Partial<Caller>,
  ) {}

  /** Gives the task an input, and does its instructions until it needs one from outside or has finished. */
  drive(input: Input, flag?: boolean, amount?: number, now?: number): this {
    return guard(this, () => {
      this.busy = true;
      recover();
      if (this.finished) return this;
      if (input === Input.Failed || input === Input.BodyFailed) native?.noteError(this.handle, this.reported);
      this.visit(input, flag, amount, now);
      this.interpret();
      endStaleProbes(this.handle);
      return this;
    });
  }

  abandon(cause: unknown): void {
    if (this.finished) return;
    this.busy = true;
    this.reported ??= cause;
    // The core takes the whole list as done, and others are owed its changes of state.
    if (this.subject === Subject.Same) this.doAllButLast();
    this.unlockState();
    this.reply = undefined;
    this.visit(Input.Abandon);
    this.interpret();
  }

  private visit(input: Input, flag = false, amount = NONE, now = NONE): void {
    const { handle, subject, caller } = this;
    const { timeline } = handle;
    const unixNow = handle.backing?.storage ? timeline.unixNow() : 0;
    if (now < 0) now = timeline.now();
    if (this.number < 0) this.number = freeNumbers.pop() ?? numbersUsed++;
    if (subject === Subject.Call && caller?.command !== undefined) core.give(Given.Text, caller.command);
    const probe = subject === Subject.Call || input === Input.Start ? probeAround(handle) : NONE;
    const numbers = handle.enter(now);
    numbers[Slot.Task] = this.number;
    numbers[Slot.Subject] = subject;
    numbers[Slot.Input] = input;
    numbers[Slot.Flag] = +flag;
    numbers[Slot.Amount] = amount;
    numbers[Slot.Attempt] = this.attempt;
    numbers[Slot.UnixNow] = unixNow;
    numbers[Slot.Probe] = probe;
    numbers[Slot.Pause] = this.pause;
    if (subject !== Subject.Same) caller?.describeTo?.(numbers);

    core.drive();
    // No call may come between that one and these, so that a stack overflow cannot part them.
    handle.admitted = handle.succeeded = this.position = shownFrom = 0;
    handle.durations = undefined;
    shownTask = this.number;
    this.subject = Subject.Same;
    handle.leave();
  }

  /** Does lists of instructions, and answers each that ends in a question. */
  private interpret(): void {
    const { handle } = this;
    for (;;) {
      const at = this.doAllButLast();
      const numbers = buffer();
      const kind: InstructionKind = small(numbers, at + Column.Kind);
      const detail = small(numbers, at + Column.Detail);
      switch (kind) {
        case InstructionKind.LockState: {
          reserveStack(Room.Little);
          // JavaScript has one thread, so a state that is locked is using its own breaker.
          const backing = handle.backing as Backing;
          this.holdsState = !backing.locked;
          backing.locked = true;
          this.visit(Input.Answer, this.holdsState);
          break;
        }
        case InstructionKind.AskState: {
          const answer = callState(handle.backing?.state as CircuitState, detail) as boolean | undefined;
          this.visit(answer === undefined ? Input.NoAnswer : Input.Answer, answer);
          break;
        }
        case InstructionKind.Storage:
          this.useStorage(detail, read(at + Column.Values + StorageValue.At, numbers));
          break;
        case InstructionKind.Confirm:
          this.visit(Input.Confirm);
          break;
        default:
          this.keepLast(kind, at, numbers);
          return;
      }
    }
  }

  /** Does the rest of the list up to its last record, and gives where that is in the buffer. */
  private doAllButLast(): number {
    const { handle, caller } = this;
    for (;;) {
      const at = this.show();
      const numbers = buffer();
      const kind: InstructionKind = small(numbers, at + Column.Kind);
      if (kind >= InstructionKind.LockState && kind <= InstructionKind.Idle) return at;
      const detail = small(numbers, at + Column.Detail);
      const error = this.errorOf(small(numbers, at + Column.Error));
      const values = at + Column.Values;

      if (kind === InstructionKind.Event) {
        const event = this.makeEvent(detail, at, error);
        this.position++;
        handle.tell(event, caller?.inContext);
        continue;
      }
      if (kind === InstructionKind.MakeRejection) {
        const retryAfter = read(values + MakeRejectionValue.RetryAfter, numbers);
        const message = this.text(at, Text.Message) ?? "";
        const summary = this.summary ?? this.text(at, Text.Summary) ?? message;
        const wait = retryAfter < 0 ? null : retryAfter;
        this.made = madeBy(handle.name, rejection(message, REASONS[detail] as Reason, wait, summary, handle.opener));
      } else if (kind === InstructionKind.KeepCause) {
        handle.opener = error === undefined ? undefined : { cause: error };
      } else if (kind === InstructionKind.MakeTimeout) {
        this.made = timeoutError(handle, read(values + MakeTimeoutValue.Allowed, numbers));
      } else if (kind === InstructionKind.UnlockState) {
        this.unlockState();
      }
      // The position moves before user code runs, so that none runs twice.
      this.position++;
      if (kind === InstructionKind.Monitor) {
        callMonitor(handle.hooks.monitor, detail, read(values + MonitorValue.Duration, numbers), error);
      } else if (kind === InstructionKind.TellState) {
        this.tellState(detail, small(numbers, at + Column.Attempt), error);
      } else if (kind === InstructionKind.Cancel) {
        caller?.abortAttempt?.(error, small(numbers, at + Column.Attempt));
      } else if (kind === InstructionKind.HoldSlot) {
        caller?.holdSlot?.(read(values + HoldSlotValue.Until, numbers));
      }
    }
  }

  /** Where the next record is in the buffer. If user code has driven another task, it is first fetched again. */
  private show(): number {
    const { number, position } = this;
    if (shownTask !== number || position >= shownFrom + RECORDS_SHOWN) {
      core.show(number, position);
      shownTask = number;
      shownFrom = position;
    }
    return Slot.Records + (position - shownFrom) * RECORD_LENGTH;
  }

  private text(at: number, which: Text): string | undefined {
    if (!(small(buffer(), at + Column.Texts) & (1 << which))) return undefined;
    // It is forgotten meanwhile, so that a stack overflow cannot leave the two sides with different ones.
    const before = lastText;
    lastText = "";
    lastText = core.takeText(this.number, this.position, which, before !== "") || before;
    return lastText;
  }

  private errorOf(source: ErrorSource): unknown {
    if (source === ErrorSource.Reported) return this.reported;
    if (source === ErrorSource.Made) return this.made;
    return source === ErrorSource.Storage ? this.reply?.error : undefined;
  }

  private makeEvent(kind: EventNumber, at: number, error: unknown): BreakerEvent {
    // Listeners must not miss a change of state because this call has run out of stack.
    if (kind >= EventNumber.Opened && kind <= EventNumber.Closed) reserveStack(Room.Plenty);
    const event = readEvent(kind, buffer(), at + Column.Values);
    event.breaker = this.handle.name;
    const own = small(buffer(), at + Column.Command) === CommandSource.Own;
    const command = own ? this.caller?.command : this.text(at, Text.Command);
    if (command !== undefined) event.command = command;
    const bulkhead = this.text(at, Text.Bulkhead);
    if (bulkhead !== undefined) event.bulkhead = bulkhead;
    const message = this.text(at, Text.Message);
    if (message !== undefined) {
      event.message = message;
      error ??= new Error(message);
    }
    if (error !== undefined) event.error = error;
    return event as unknown as BreakerEvent;
  }

  private tellState(method: StateMethod, attempt: number, error: unknown): void {
    this.tokens ??= [];
    let given: unknown;
    try {
      given = callState(this.handle.backing?.state as CircuitState, method, this.tokens[attempt], error);
    } catch (thrown) {
      // There was no stack to run the method with, and the state must still hear of each attempt's end.
      // Firefox has a class of its own for that.
      if (thrown instanceof RangeError || (thrown as Error | undefined)?.name === "InternalError") this.position--;
      throw thrown;
    }
    if (method === StateMethod.TrackStart) this.tokens[attempt] = given;
    if (method === StateMethod.GetSummary) this.summary = given as string | undefined;
  }

  private unlockState(): void {
    if (this.holdsState) this.holdsState = (this.handle.backing as Backing).locked = false;
  }

  private useStorage(method: StorageMethod, at: number): void {
    const { handle } = this;
    reserveStack(Room.Plenty);
    const reply = doJob(handle.backing?.storage as FailureStorage, method, at);
    if (reply instanceof Promise) {
      reply.then((late) => guard(new Task(handle), (task) => task.takeLateReply(method, late)));
      this.visit(Input.Later);
    } else {
      this.giveReply(method, reply);
    }
  }

  private takeLateReply(method: StorageMethod, reply: Reply): void {
    recover();
    this.giveReply(method, reply);
    this.interpret();
  }

  private giveReply(method: StorageMethod, reply: Reply): void {
    const { message, times, hasLast } = reply;
    this.reply = reply;
    if (message !== undefined) {
      core.give(Given.Text, message);
      this.visit(Input.StorageFailed, false, method);
    } else if (times) {
      for (const time of times) core.giveTime(time);
      this.visit(Input.Found, hasLast, times.length);
    } else {
      this.visit(Input.Written, false, method);
    }
  }

  /** Keeps what an instruction says that only the task's owner can act on. */
  private keepLast(kind: InstructionKind, at: number, numbers: Float64Array): void {
    const values = at + Column.Values;
    const goesOn = kind <= InstructionKind.Permit;
    if (kind !== InstructionKind.Wait) this.attempt = small(numbers, at + Column.Attempt);
    const ticket = kind === InstructionKind.Run ? (numbers[values + RunValue.Probe] as number) : NONE;
    if (ticket !== (this.probe?.ticket ?? NONE)) {
      if (this.probe) endProbe(this.probe);
      this.probe = ticket < 0 ? undefined : startProbe(this.handle, ticket);
    }
    if (kind === InstructionKind.Run) {
      this.caller?.admitted?.(numbers, values + RUN_PERMIT);
      this.until = numbers[values + RunValue.Until] as number;
      this.allowed = numbers[values + RunValue.Allowed] as number;
      this.mayRetry = small(numbers, values + RunValue.MayRetry) > 0;
      this.resumeAt = numbers[values + RunValue.ResumeAt] as number;
      this.injection = small(numbers, at + Column.Detail);
      if (this.injection === Injection.Failure)
        this.made = madeBy(this.handle.name, new InjectedError(this.text(at, Text.Message)));
    } else if (kind === InstructionKind.Wait) {
      this.until = numbers[values + WaitValue.Until] as number;
    } else if (kind === InstructionKind.Done || kind === InstructionKind.Fallback) {
      // `Done` has the same first values.
      this.status = STATUSES[small(numbers, at + Column.Detail)] as Status;
      this.endsWith = small(numbers, at + Column.Error);
      this.elapsed = numbers[values + FallbackValue.Elapsed] as number;
      this.allowed = numbers[values + FallbackValue.Allowed] as number;
      this.logError = small(numbers, values + FallbackValue.LogError) > 0;
      this.bulkhead = this.text(at, Text.Bulkhead);
    }
    this.last = kind;
    this.busy = false;
    this.finished = !goesOn;
    if (!goesOn) freeNumbers.push(this.number);
  }
}

export const timeoutError = (handle: Handle, allowed: number): TimeoutError =>
  madeBy(handle.name, new TimeoutError(core.timeoutMessage(handle.id, allowed)));

/** How to report an error that is not to be ignored. */
export function blame(handle: Handle, error: unknown): Input {
  if (!matches(isRejection, error)) return Input.Failed;
  // The cause tells apart two breakers of one name.
  const own =
    error instanceof CircuitOpenError && error.breaker === handle.name && error.cause === handle.opener?.cause;
  return own ? Input.RefusedBySelf : Input.Refused;
}

/** Sees a reading or a control through. */
export const perform = (handle: Handle, input: Input, amount?: number): Task =>
  new Task(handle).drive(input, false, amount);

/** Readies a new breaker: the core learns who listens, and reads its storage. */
export function open(handle: Handle): Handle {
  if (handle.hooks.monitor || handle.parent?.listeners.heard) handle.update();
  if (handle.backing?.storage) perform(handle, Input.Read);
  return handle;
}
