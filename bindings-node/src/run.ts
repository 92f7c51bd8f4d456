// Runs targets and waits, as a call's `next` says.
// Whatever follows a wait runs in a `then` of the call's own, and so in its caller's async context.

import { Input } from "./bridge.js";
import type { Call } from "./call.js";
import { hedge } from "./hedge.js";
import { isThenable } from "./hooks.js";
import { guard, ignore, recover } from "./overflow.js";
import { unwatchPauses, watchPauses } from "./pauses.js";
import { InstructionKind } from "./records.js";
import type { Task } from "./task.js";
import { INTERRUPTED, type Ring, systemTimeline } from "./timeline.js";
import type { Anything } from "./types.js";
import { waiting } from "./waiting.js";

export function runSync(call: Call): unknown {
  guard(call, runAttempts);
  return call.deliver(raise);
}

function runAttempts(call: Call): void {
  for (call.begin(); !call.done && call.next !== InstructionKind.Idle; ) {
    if (call.next === InstructionKind.Wait) {
      call.drive(Input.Resume);
      continue;
    }
    let value: unknown;
    let promised: boolean;
    try {
      value = call.attempt();
      promised = isThenable(value);
    } catch (error) {
      call.threw(error);
      continue;
    }
    if (value instanceof Promise) value.catch(ignore);
    if (promised) call.misused();
    else call.returned(value);
  }
}

export function run(call: Call): Promise<Anything> {
  try {
    return Promise.resolve(guard(call, begin));
  } catch (error) {
    return Promise.reject(error);
  }
}

function begin(call: Call): unknown {
  call.begin();
  return follow(call);
}

export function raise(error: unknown): never {
  throw error;
}

/** Rejects the promise that it resolves. That costs a fraction of a `throw`, or of a promise born rejected. */
function rejecting(error: unknown): unknown {
  // biome-ignore lint/suspicious/noThenProperty: it is meant to be taken for a promise
  return { then: (_: unknown, reject: (error: unknown) => void) => reject(error) };
}

function follow(call: Call): unknown {
  if (call.next === InstructionKind.Run)
    return call.task && call.task.resumeAt >= 0 ? hedge(call, follow) : attempt(call);
  return call.next === InstructionKind.Wait ? wait(call) : call.deliver(rejecting);
}

function attempt(call: Call): unknown {
  let running: Promise<unknown>;
  try {
    running = call.running = Promise.resolve(call.attempt());
  } catch (error) {
    call.threw(error);
    return follow(call);
  }
  if (call.until !== Infinity || call.options.signal || call.leavable) return race(call, running);
  return running.then(
    (value) => {
      call.returned(value);
      return follow(call);
    },
    (error) => {
      call.threw(error);
      return follow(call);
    },
  );
}

/** Awaits a target, its timeout or a cancellation, whichever comes first. */
function race(call: Call, running: Promise<unknown>): Promise<unknown> {
  const { timeline } = call.handle;
  let interrupt!: Ring;
  const first = new Promise((resolve, reject) => {
    running.then(resolve, reject);
    interrupt = resolve;
  });
  if (!interrupt) {
    // A stack overflow in an executor is not thrown. It rejects the promise.
    call.lost = first;
    throw new RangeError("out of stack");
  }
  call.interrupt = interrupt;
  if (call.done) interrupt(INTERRUPTED);
  const alarm = call.until === Infinity ? undefined : timeline.set(call.until, interrupt);
  call.alarm = alarm;
  // Read only now, so that the time for which the target itself blocked is no excuse.
  const since = timeline === systemTimeline ? watchPauses() : 0;
  call.awaitedSince = since;
  return first.then(
    (value) => {
      timeline.cancel(alarm);
      unwatchPauses(since);
      if (value === INTERRUPTED) leaveRunning(call, running);
      else call.returned(value);
      return follow(call);
    },
    (error) => {
      timeline.cancel(alarm);
      unwatchPauses(since);
      call.threw(error);
      return follow(call);
    },
  );
}

/** Leaves a target that runs on after a timeout or a cancellation. */
function leaveRunning(call: Call, running: Promise<unknown>): void {
  // A cancellation that was cut short must not be taken for a timeout.
  recover();
  call.timedOut();
  running.then(call.options.rules?.dropped).catch(ignore);
}

function wait(call: Call): Promise<unknown> {
  const { timeline } = call.handle;
  const { number } = call.task as Task;
  let wake!: () => void;
  const woken = new Promise<void>((resolve) => {
    wake = resolve;
  });
  if (!wake) {
    call.lost = woken;
    throw new RangeError("out of stack");
  }
  const due = call.until <= timeline.now();
  // Even a wait with no end sets an alarm, which keeps the process alive for the timer that may free its slot.
  const alarm = due ? undefined : timeline.set(call.until, wake);
  call.alarm = alarm;
  if (due) wake();
  else waiting.set(number, wake);
  call.interrupt = wake;
  const resume = (): unknown => {
    timeline.cancel(alarm);
    // After a cancellation the number may already be another task's.
    if (waiting.get(number) === wake) waiting.delete(number);
    recover();
    call.drive(Input.Resume);
    return follow(call);
  };
  return woken.then(resume);
}
