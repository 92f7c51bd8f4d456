// Adds `breakerInfo` to the error that ends a call.

import { type BreakerError, isRejection } from "./errors.js";
import type { Task } from "./task.js";
import type { CallInfo } from "./types.js";

const REFUSED = { command: null, bulkhead: null, status: "rejected", attempts: 0, elapsed: 0, timeout: null } as const;

export function addDetails(
  error: unknown,
  breaker: string,
  command: string | null,
  attempts: number,
  task: Task,
): void {
  if (Object(error) !== error) return;
  const { status, elapsed, allowed, bulkhead = null } = task;
  try {
    // A rejection that the target threw keeps the details of the call that was refused. That of a permit has none yet.
    const value: CallInfo =
      error !== task.made && isRejection(error) && error.breaker !== null
        ? (error.breakerInfo ?? { breaker: error.breaker, ...REFUSED })
        : { breaker, command, bulkhead, status, attempts, elapsed, timeout: allowed < 0 ? null : allowed };
    // An inner breaker or an earlier call may have defined it, and defining costs far more than assigning.
    if (Object.hasOwn(error as object, "breakerInfo")) (error as BreakerError).breakerInfo = value;
    else Object.defineProperty(error, "breakerInfo", { value, writable: true, configurable: true });
  } catch {
    // It is frozen, and goes to the caller without.
  }
}
