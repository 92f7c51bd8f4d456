import { Attempt, unwatch, watch } from "./attempt.js";
import { finalizer, weak } from "./memory.js";

interface Transfer {
  signal: AbortSignal;
  attempt: Attempt;
}

/** A transfer lives as long as its body. All else holds it weakly. */
const transfers = /* @__PURE__ */ new WeakMap<object, Transfer>();
const collected = /* @__PURE__ */ finalizer<() => void>((stop) => stop());

/**
 * Lets the caller's signal abort a body after its call is over.
 * Node's `AbortSignal.any` would not do: it leaks under a long-lived signal, and loses an `AbortSignal.timeout`.
 */
export function abortWithCaller(body: object, transfer: Transfer): void {
  const [weakTransfer, weakSignal] = [weak(transfer), weak(transfer.signal)];
  const watcher = {
    cancel(): void {
      const alive = weakTransfer.deref();
      if (alive) Attempt.abort(alive.attempt, alive.signal.reason);
    },
  };
  transfers.set(body, transfer);
  watch(transfer.signal, watcher);
  collected?.register(transfer, () => {
    const signal = weakSignal.deref();
    if (signal) unwatch(signal, watcher);
  });
}
