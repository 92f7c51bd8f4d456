// Learns whether a request is waiting for a connection in a full pool of undici's or of Node's own.

import type { ClientRequest } from "node:http";
import type { Anything } from "./types.js";

export interface PoolWait {
  /** Says whether it is still in the pool's queue. */
  queued: (() => boolean) | undefined;
  /** The milliseconds that it was there for, once it has left. */
  waited: number;
}

/** Begins a wait, and gives what ends it. It counts only if the pool's connections were `inUse`. */
function beginWait(wait: PoolWait, inUse: () => boolean): () => void {
  const since = performance.now();
  wait.queued = inUse;
  return () => {
    if (inUse()) wait.waited += performance.now() - since;
    wait.queued = undefined;
  };
}

/** The requests of ours that a dispatcher has for one origin. */
interface Traffic {
  requests: number;
  /** How many of them have ever been given a connection, and how many have given it back. */
  taken: number;
  returned: number;
}

const traffics = new WeakMap<object, Map<string, Traffic>>();

/** The method by which a handler hears that its request has a connection, and those by which it hears of the end. */
const STEPS = ["onRequestStart", "onResponseEnd", "onResponseError", "onRequestUpgrade"] as const;
const OLD_STEPS = ["onConnect", "onComplete", "onError"] as const;

/** The same dispatcher, for one request. */
export function watchDispatcher(dispatcher: Anything, wait: PoolWait): unknown {
  return new Proxy(dispatcher, {
    get(_, key) {
      if (key === "dispatch")
        return (options: unknown, handler: unknown) => dispatch(dispatcher, options, handler, wait);
      const value = dispatcher[key];
      return typeof value === "function" ? value.bind(dispatcher) : value;
    },
  });
}

function dispatch(dispatcher: Anything, options: Anything, handler: Anything, wait: PoolWait): boolean {
  const [start, ...ends] = handler?.onRequestStart ? STEPS : OLD_STEPS;
  if (!handler?.[start]) return dispatcher.dispatch(options, handler);
  const origins = traffics.get(dispatcher) ?? new Map<string, Traffic>();
  const origin = String(options.origin);
  const traffic = origins.get(origin) ?? { requests: 0, taken: 0, returned: 0 };
  traffics.set(dispatcher, origins.set(origin, traffic));
  traffic.requests++;

  let [connected, ended] = [false, false];
  let endWait: (() => void) | undefined;
  after(handler, start, () => {
    // One that was aborted in the queue has ended here, without using the connection.
    if (connected || ended) return;
    connected = true;
    endWait?.();
    traffic.taken++;
  });
  const end = (): void => {
    if (ended) return;
    ended = true;
    if (connected) traffic.returned++;
    if (--traffic.requests === 0) origins.delete(origin);
  };
  for (const name of ends) after(handler, name, end);

  const { returned } = traffic;
  const hasRoom = dispatcher.dispatch(options, handler);
  // A pool is also full of connects that hang. So another request must have had a connection during the wait.
  if (hasRoom === false && !connected) endWait = beginWait(wait, () => traffic.taken > returned);
  return hasRoom;
}

function after(handler: Anything, name: string, note: () => void): void {
  const method = handler[name];
  handler[name] = function (this: unknown, ...values: unknown[]): unknown {
    const result = method?.apply(this, values);
    note();
    return result;
  };
}

/**
 * node-fetch makes its request before it returns, so one that is new in the agent's queues is this one.
 * A request leaves the queue as soon as its socket begins to connect.
 */
export function sendThroughAgent<T>(given: Anything, init: Anything, send: () => T, wait: PoolWait): T {
  let agent: Anything;
  let earlier: unknown[] = [];
  const use = (chosen: unknown): unknown => {
    agent = chosen;
    earlier = lastInQueues(agent);
    return chosen;
  };
  if (typeof given === "function") init.agent = (...values: unknown[]) => use(given(...values));
  else use(given);
  const response = send();
  const request = lastInQueues(agent).find((last) => !earlier.includes(last));
  request?.once(
    "socket",
    beginWait(wait, () => true),
  );
  return response;
}

function lastInQueues(agent: Anything): (ClientRequest | undefined)[] {
  return Object.values<ClientRequest[]>(agent?.requests ?? {}).map((queue) => queue.at(-1));
}
