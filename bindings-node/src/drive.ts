// Runs targets and waits, as a call's next step says.
// Whatever follows a wait runs in a `then` of the call's own, and so in its caller's async context.

import type { Call } from "./call.js";
import { Step } from "./core.js";
import { isThenable } from "./hooks.js";
import { waiters } from "./link.js";

const INTERRUPTED = Symbol();

export function runSync(call: Call, asyncForm: string): unknown {
  for (call.begin(); call.step !== Step.Done; ) {
    if (call.step === Step.Wait) {
      call.resume();
      continue;
    }
    try {
      const value = call.attempt();
      if (isThenable(value)) {
        if (value instanceof Promise) value.catch(() => {});
        call.misused(new TypeError(`the target returned a promise; use ${asyncForm} for it`));
      } else {
        call.returned(value);
      }
    } catch (error) {
      call.threw(error);
    }
  }
  return call.deliver();
}

/** May throw, or give a plain value, if the call is over at once. */
export function run(call: Call): unknown {
  call.begin();
  return follow(call);
}

function follow(call: Call): unknown {
  if (call.step === Step.Done) return call.deliver();
  return call.step === Step.Run ? attempt(call) : wait(call);
}

function attempt(call: Call): unknown {
  let running: Promise<unknown>;
  try {
    running = Promise.resolve(call.attempt());
  } catch (error) {
    call.threw(error);
    return follow(call);
  }
  if (call.until !== Infinity || call.terms.signal) return race(call, running);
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
  const { timeline } = call.link;
  let interrupt!: () => void;
  const first = new Promise((resolve, reject) => {
    running.then(resolve, reject);
    interrupt = () => resolve(INTERRUPTED);
  });
  call.interrupt = interrupt;
  if (call.step === Step.Done) interrupt();
  const alarm = call.until === Infinity ? undefined : timeline.set(call.until, interrupt);
  return first.then(
    (value) => {
      timeline.cancel(alarm);
      if (value === INTERRUPTED) abandon(call, running);
      else call.returned(value);
      return follow(call);
    },
    (error) => {
      timeline.cancel(alarm);
      call.threw(error);
      return follow(call);
    },
  );
}

/** Leaves a target that runs on after a timeout or a cancellation. */
function abandon(call: Call, running: Promise<unknown>): void {
  const { link, terms } = call;
  call.timedOut();
  running.then(terms.rules?.dropped).catch(() => {});
  if (call.overrun < 0) return;
  let held = true;
  const free = (): void => {
    link.timeline.cancel(alarm);
    if (held) call.endOverrun();
    held = false;
  };
  const alarm = link.timeline.set(call.overrun, free, false);
  running.then(free, free);
}

function wait(call: Call): Promise<unknown> {
  const { id, until, link } = call;
  const { promise, wake } = wakeable();
  call.interrupt = wake;
  waiters.set(id, wake);
  // Even one that never rings, as it keeps alive the timer of a target whose slot this call may be waiting for.
  const alarm = until > link.timeline.now() ? link.timeline.set(until, wake) : void wake();
  return promise.then(() => {
    link.timeline.cancel(alarm);
    // The number of a cancelled call may be another's by now.
    if (waiters.get(id) === wake) waiters.delete(id);
    call.resume();
    return follow(call);
  });
}

function wakeable(): { promise: Promise<void>; wake: () => void } {
  let wake!: () => void;
  const promise = new Promise<void>((resolve) => {
    wake = resolve;
  });
  return { promise, wake };
}
