import { warn } from "#platform";
import type { BreakerEvent, EventKind, Listener } from "./events.js";
import { isFunction, isThenable } from "./hooks.js";
import type { Monitor } from "./types.js";

/** In the core's order, which numbers the bits of what is heard. */
const KINDS =
  "started success failure ignored rejected retry fallback completed opened half_opened closed store_error".split(" ");

const bit = (kind: string): number => 1 << KINDS.indexOf(kind);

export const MONITORED = bit("success") | bit("failure") | bit("opened") | bit("closed");

/** Runs user code whose error must not reach a call. */
export function safely<T>(action: () => T): T | undefined {
  try {
    const result = action();
    if (isThenable(result)) result.then(undefined, warn);
    return result;
  } catch (error) {
    warn(error);
    return undefined;
  }
}

export class Listeners {
  heard = 0;
  /** Replaced rather than changed, so that a listener may leave while they are being told. */
  private all: { kind: EventKind; listener: Listener }[] = [];

  /** `changed` is called now and when the listener leaves. */
  add<Kind extends EventKind>(kind: Kind, listener: Listener<Kind>, changed: () => void): () => void {
    if (!KINDS.includes(kind))
      throw new TypeError(`unknown event "${String(kind)}"; the kinds are ${KINDS.join(", ")}`);
    if (!isFunction(listener)) throw new TypeError("a listener must be a function");
    const entry = { kind, listener: listener as Listener };
    const keep = (all: typeof this.all): void => {
      this.all = all;
      this.heard = all.reduce((heard, { kind }) => heard | bit(kind), 0);
      changed();
    };
    keep([...this.all, entry]);
    return () => keep(this.all.filter((other) => other !== entry));
  }

  tell(event: BreakerEvent): void {
    for (const { kind, listener } of this.all) if (kind === event.kind) safely(() => listener(event));
  }
}

export function tellMonitor(monitor: Monitor, event: BreakerEvent): void {
  safely(() => {
    if (event.kind === "success") return monitor.logSuccess?.(event.duration);
    if (event.kind === "failure") return monitor.logFailure?.(event.duration);
    if (event.kind === "opened" && event.previous === "closed") return monitor.logOpened?.();
    if (event.kind === "closed") return monitor.logClosed?.();
  });
}
