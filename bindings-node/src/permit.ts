import { Input } from "./bridge.js";
import { askedWait } from "./given.js";
import type { Handle } from "./handle.js";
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
  const task = new Task(handle);
  const granted = guard(task, () => ask(handle, task));
  if (!granted) throw task.made;
  return granted;
}

/** A permit's methods are closures, so that they can be passed to `then`. It lives as long as any of them does. */
function ask(handle: Handle, task: Task): Permit | undefined {
  if (task.drive(Input.Start).finished) return undefined;
  const life = {};
  dropped?.register(life, task, life);
  const settle = (input: Input, error?: unknown, asked?: number): void => {
    if (task.busy || task.finished) return;
    task.reported = error;
    task.drive(input, false, asked);
    dropped?.unregister(life);
  };
  return {
    success: () => settle(Input.Succeeded),
    failure: (error, options) =>
      settle(blame(handle, error), error, askedWait(options?.retryAfter == null ? error : options)),
    ignore: () => settle(Input.Ignored),
  };
}
