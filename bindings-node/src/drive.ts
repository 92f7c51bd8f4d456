// Runs targets and waits, as a call's next step says.
// Whatever follows a wait runs in a `then` of the call's own, and so in its caller's async context.

import type { Call } from "./call.js";
import { NONE, Step } from "./core.js";
import { isThenable } from "./hooks.js";
import type { Anything } from "./options.js";
import type { Alarm } from "./timeline.js";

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
  return call.deliver(raise);
}

export function run(call: Call): Promise<Anything> {
  try {
    call.begin();
    return Promise.resolve(follow(call));
  } catch (error) {
    return Promise.reject(error);
  }
}

function raise(error: unknown): never {
  throw error;
}

/** Rejects the promise that it resolves. That costs a fraction of a `throw`, or of a promise born rejected. */
function rejecting(error: unknown): unknown {
  // biome-ignore lint/suspicious/noThenProperty: it is meant to be taken for a promise
  return { then: (_: unknown, reject: (error: unknown) => void) => reject(error) };
}

function follow(call: Call): unknown {
  if (call.step === Step.Done) return call.deliver(rejecting);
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
  call.overrun = NONE;
  running.then(free, free);
}

function wait(call: Call): Promise<unknown> {
  const { timeline } = call.link;
  let alarm: Alarm | undefined;
  return new Promise<void>((wake) => {
    call.interrupt = wake;
    // Even one that never rings, as it keeps alive the timer of a target whose slot this call may be waiting for.
    if (call.until > timeline.now()) alarm = timeline.set(call.until, wake);
    else wake();
  }).then(() => {
    timeline.cancel(alarm);
    call.resume();
    return follow(call);
  });
}
