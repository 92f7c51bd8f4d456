// Runs a call's attempts side by side. The core says when each starts, and which are to be stopped.

import { Input } from "./bridge.js";
import type { Call, Running } from "./call.js";
import { ignore, recover } from "./overflow.js";
import { unwatchPauses, watchPauses } from "./pauses.js";
import { InstructionKind } from "./records.js";
import type { Task } from "./task.js";
import { systemTimeline } from "./timeline.js";

type Action = () => void;

interface Hedged extends Running {
  until: number;
  /** What its target gave. */
  result: Promise<unknown>;
  /** Gives what reports that result. It never rejects. */
  ended: Promise<Action>;
  bookmark: Action;
  /** As the call's `awaitedSince`. */
  since?: number;
}

/** Runs attempts until none is running, and then leaves the call to `follow`. */
export function hedge(call: Call, follow: (call: Call) => unknown): unknown {
  const { timeline } = call.handle;
  const task = call.task as Task;
  const attempts = new Map<number, Hedged>();
  call.hedged = attempts;

  function start(number: number): void {
    // It is listed first, as its target may cancel the call.
    const attempt = { outer: call.outer, until: call.until } as Hedged;
    attempts.set(number, attempt);
    try {
      call.running = Promise.resolve(call.attempt(attempt));
    } catch (error) {
      call.running = Promise.reject(error);
    }
    const reporter = (report: (outcome: unknown) => void) => (outcome: unknown) => () => {
      select(attempt);
      attempts.delete(number);
      attempt.context = undefined;
      report.call(call, outcome);
    };
    attempt.result = call.running;
    attempt.ended = call.running.then(reporter(call.returned), reporter(call.threw));
    attempt.bookmark = call.bookmark();
  }

  /** Makes it the attempt that the next report is about. */
  function select(attempt: Hedged | undefined): void {
    attempt?.bookmark?.();
    call.awaitedSince = attempt?.since ?? 0;
  }

  /** Reports an attempt whose time is up, or else resumes. */
  function ring(at: number): void {
    const due = [...attempts.values()].find(({ until }) => until <= Math.max(at, timeline.now()));
    select(due);
    if (due) call.timedOut();
    else call.drive(Input.Resume);
  }

  function next(): unknown {
    for (const [number, { context, result }] of attempts) {
      if (context && !call.done) continue;
      // It has been stopped, and nobody wants what it may still give.
      attempts.delete(number);
      result.then(call.options.rules?.dropped).catch(ignore);
    }
    if (call.next !== InstructionKind.Run) {
      call.hedged = undefined;
      return follow(call);
    }
    // A failure that has left the call to other attempts is of no more use.
    call.release();
    if (!attempts.has(task.attempt)) start(task.attempt);
    return call.done ? next() : awaitFirst();
  }

  /** Awaits a result, a timeout, the time to resume or a cancellation, whichever comes first. */
  function awaitFirst(): Promise<unknown> {
    let wake!: (action: Action) => void;
    const first = new Promise<Action>((resolve) => {
      wake = resolve;
    });
    if (!wake) {
      call.lost = first;
      throw new RangeError("out of stack");
    }
    call.interrupt = () => {
      // The core judges a cancellation by the oldest attempt.
      if (!task.busy) select(attempts.values().next().value);
      wake(ignore);
    };
    let at = task.resumeAt < 0 ? Infinity : task.resumeAt;
    for (const { until, ended } of attempts.values()) {
      at = Math.min(at, until);
      ended.then(wake);
    }
    const alarm = at === Infinity ? undefined : timeline.set(at, () => wake(() => ring(at)));
    call.alarm = alarm;
    const since = timeline === systemTimeline ? watchPauses() : 0;
    for (const attempt of attempts.values()) attempt.since ??= since;
    return first.then((action) => {
      timeline.cancel(alarm);
      unwatchPauses(since);
      recover();
      if (!call.done) action();
      return next();
    });
  }

  return next();
}
