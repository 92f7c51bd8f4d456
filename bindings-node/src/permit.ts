import { Input, Subject } from "./bridge.js";
import { NONE } from "./core.js";
import { askedWait } from "./given.js";
import type { Handle } from "./handle.js";
import { type Admission, writePermit } from "./lane.js";
import { finalizer } from "./memory.js";
import { guard } from "./overflow.js";
import type { Duration } from "./settings.js";
import { blame, Task } from "./task.js";

/** Leave for one call, from `Breaker.start`. Only its first settling counts. Dropped unsettled, it is ignored. */
export interface Permit {
  success(): void;
  /** `retryAfter` is the wait that the dependency asked for. By default it is the error's. */
  failure(error?: unknown, options?: { retryAfter?: Duration | null | undefined }): void;
  /** The call says nothing about the dependency. */
  ignore(): void;
}

const dropped = finalizer<Task>((task) => task.drive(Input.Ignored));

/** @internal */
export function start(handle: Handle): Permit {
  const admission = { began: 0, until: 0, ticket: 0, successes: 0, tag: 0 };
  const describeTo = (numbers: Float64Array): void => writePermit(numbers, admission);
  const task = new Task(handle, Subject.Nothing, { describeTo });
  const granted = guard(task, () => ask(handle, task, admission));
  if (!granted) throw task.made;
  return granted;
}

/** A permit's methods are closures, so that they can be passed to `then`. It lives as long as any of them does. */
function ask(handle: Handle, task: Task, admission: Admission): Permit | undefined {
  const { timeline } = handle;
  if (handle.admit(admission, timeline.now())) task.subject = Subject.LanePermit;
  else if (task.drive(Input.Start).finished) return undefined;
  // A permit has no time limit.
  admission.until = Infinity;
  const life = {};
  dropped?.register(life, task, life);
  const settle = (input: Input, error?: unknown, asked?: number): void => {
    if (task.busy || task.finished) return;
    const onLane = input === Input.Succeeded && task.subject === Subject.LanePermit;
    const duration = onLane ? handle.count(admission, timeline.now()) : NONE;
    if (duration < 0) {
      task.reported = error;
      task.drive(input, false, asked);
    } else {
      task.finished = true;
      handle.counted(duration);
    }
    dropped?.unregister(life);
  };
  return {
    success: () => settle(Input.Succeeded),
    failure: (error, options) =>
      settle(blame(handle, error), error, askedWait(options?.retryAfter == null ? error : options)),
    ignore: () => settle(Input.Ignored),
  };
}
