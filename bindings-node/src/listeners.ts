import { warn } from "#platform";
import type { BreakerEvent, EventKind, Listener } from "./events.js";
import { isFunction, isThenable } from "./hooks.js";
import { EVENT_KINDS } from "./words.js";

const bit = (kind: EventKind): number => 1 << EVENT_KINDS.indexOf(kind);

/** Runs user code whose error must not reach a call. `check` may throw instead of the warning. */
export function safely<T>(action: () => T, check?: () => void): T | undefined {
  try {
    const result = action();
    if (isThenable(result)) result.then(undefined, warn);
    return result;
  } catch (error) {
    check?.();
    warn(error);
    return undefined;
  }
}

/** Runs an action in the context that was noted earlier. */
export type InContext = (action: () => void) => void;

/**
 * Notes the current context of a tracer. A shared timer or a signal fires in a context that is not the call's.
 * It comes as a method of a listener, so that a program which does not trace pays nothing.
 */
export let noteContext: (() => InContext) | undefined;
const NOTE_CONTEXT = /* @__PURE__ */ Symbol.for("libbreaker.noteContext");

/** The listeners to one kind of event. Each is wrapped, since one function may be added twice. */
interface Subscribers {
  all: Set<{ listener: Listener }>;
  /** A copy, so that a listener may come or go while they are being told. The next event after a change makes it. */
  copy?: { listener: Listener }[] | undefined;
}

export class Listeners {
  /** A bit for each kind that has a listener. */
  heard = 0;
  private readonly byKind: { [Kind in EventKind]?: Subscribers } = {};

  /** `changed` is called when a kind gets its first listener or loses its last. */
  add<Kind extends EventKind>(kind: Kind, listener: Listener<Kind>, changed: () => void): () => void {
    if (!EVENT_KINDS.includes(kind))
      throw new TypeError(`unknown event "${String(kind)}"; the kinds are ${EVENT_KINDS.join(", ")}`);
    if (!isFunction(listener)) throw new TypeError("a listener must be a function");
    noteContext = Reflect.get(listener, NOTE_CONTEXT) ?? noteContext;
    const entry = { listener: listener as Listener };
    const subscribers: Subscribers = this.byKind[kind] ?? { all: new Set() };
    this.byKind[kind] = subscribers;
    if (subscribers.all.size === 0) {
      this.heard |= bit(kind);
      changed();
    }
    subscribers.all.add(entry);
    subscribers.copy = undefined;
    return () => {
      subscribers.copy = undefined;
      if (!subscribers.all.delete(entry) || subscribers.all.size > 0) return;
      this.heard &= ~bit(kind);
      changed();
    };
  }

  tell(event: BreakerEvent): void {
    const subscribers = this.byKind[event.kind];
    if (!subscribers) return;
    subscribers.copy ??= [...subscribers.all];
    for (const { listener } of subscribers.copy) safely(() => listener(event));
  }
}
