// Follows the caller's reading of a response, whose call has already counted as a success, to learn if the body breaks.

import { Input } from "./bridge.js";
import { NONE } from "./core.js";
import { madeBy, TimeoutError } from "./errors.js";
import { isFunction } from "./hooks.js";
import { longestPause, unwatchPauses, watchPauses } from "./pauses.js";
import type { BodyBroke } from "./rules.js";
import { type Alarm, systemTimeline, type Timeline } from "./timeline.js";
import type { Anything } from "./types.js";

/** What the readers of a response and of its clones share. */
export interface Origin {
  broke: BodyBroke;
  signal: AbortSignal | null | undefined;
  timeline: Timeline;
  /** The milliseconds that the attempt was allowed. */
  allowed: number;
  timeoutError(): Error;
}

export const stalled = (breaker: string): Error =>
  madeBy(breaker, new TimeoutError(`a body from breaker ${JSON.stringify(breaker)} stalled`));

/** Node also sends async iterables, and node-fetch whatever can be piped. jsdom has no `ReadableStream`. */
export function isStream(body: Anything): boolean {
  return isFunction(body?.getReader ?? body?.pipe) || Symbol.asyncIterator in Object(body);
}

/** One reader's waiting for the pieces of a body. */
export class Waiter {
  readonly #origin: Origin;
  #since = NONE;
  #alarm: Alarm | undefined;
  /** When this wait, and the first, began to watch for pauses. One in an earlier wait used up the signal's time too. */
  #watching = 0;
  #firstWatched = 0;

  constructor(origin: Origin) {
    this.#origin = origin;
  }

  /** Begins a wait for the next piece. Only a caller who wants the `whole` body can have no use for a long silence. */
  wait(whole?: boolean): void {
    const { broke, signal, timeline, allowed, timeoutError } = this.#origin;
    this.stop();
    // The caller came too late, which says nothing of the server.
    if (signal?.aborted) return;
    this.#since = timeline.now();
    if (signal && timeline === systemTimeline) this.#watching = watchPauses();
    this.#firstWatched ||= this.#watching;
    if (!whole || allowed === Infinity) return;
    // If this process was paused, the piece is already here, and Node reads it before it runs an immediate.
    const soon: (check: () => void) => void = globalThis.setImmediate ?? setTimeout;
    const ring = () => soon(() => this.#alarm === alarm && broke(Input.BodyTimedOut, timeoutError()));
    const alarm = timeline.set(this.#since + allowed, ring, false);
    this.#alarm = alarm;
  }

  stop(): void {
    this.#origin.timeline.cancel(this.#alarm);
    this.#alarm = undefined;
    this.#since = NONE;
    unwatchPauses(this.#watching);
    this.#watching = 0;
  }

  /** The body has failed with `error`, or the caller has `cancelled` it for that reason. */
  end(error: Anything, cancelled?: boolean): void {
    const { broke, signal, timeline } = this.#origin;
    const since = this.#since;
    this.stop();
    if (signal?.aborted) [error, cancelled] = [signal.reason, true];
    const timedOut = error?.name === "TimeoutError";
    if (cancelled || timedOut || error?.name === "AbortError") {
      const pause = this.#firstWatched && longestPause(this.#firstWatched);
      if (since >= 0) broke(timedOut ? Input.BodyTimedOut : Input.BodyCancelled, error, timeline.now() - since, pause);
    } else {
      // That is how undici and node-fetch name their own limits.
      const limited = /body.timeout/i.test(error?.type ?? (error?.cause ?? error)?.code);
      broke(limited ? Input.BodyTimedOut : Input.BodyFailed, error);
    }
  }
}

/** Hides a method of one object behind another, which is not enumerable either. A frozen object stays as it is. */
export function shadow(object: object, name: string | symbol, value: unknown): void {
  Reflect.defineProperty(object, name, { value, configurable: true, writable: true });
}

/** Made when first needed, as jsdom has none. */
let decoder: TextDecoder | undefined;

const GET_BODY = Symbol();

/** All responses share it, since a getter of its own would make the engine slow at every use of the object. */
const BODY = {
  configurable: true,
  get(this: Anything): ReadableStream {
    return this[GET_BODY]();
  },
};

/**
 * A web stream cannot be watched without being read, and a copy of a response is not quite a response.
 * So the real one gets members of its own, which lock its stream only when the caller reads.
 */
export function followWebBody(response: Anything, origin: Origin): void {
  let base = response;
  while (base && !Object.hasOwn(base, "bodyUsed")) base = Object.getPrototypeOf(base);
  // Another `wrapFetch` may be following it already.
  const followed = response[GET_BODY];
  const getBody = followed ?? (base && Object.getOwnPropertyDescriptor(base, "body")?.get);
  if (!getBody) return;

  const real = (): ReadableStream => getBody.call(response);
  const waiter = new Waiter(origin);
  let reader: ReadableStreamDefaultReader | undefined;
  let shown: ReadableStream | undefined;
  let relaying: Anything;
  let failure: unknown;

  function lock(): ReadableStreamDefaultReader {
    if (!reader) {
      reader = real().getReader();
      // This runs before a read fails, and even if none is waiting, as in a pipe to a slow destination.
      reader.closed.catch((error) => {
        failure = error;
        waiter.end(error);
        relaying?.error(error);
      });
    }
    return reader;
  }

  async function next(whole?: boolean): Promise<Uint8Array | undefined> {
    const reading = lock().read();
    waiter.wait(whole);
    const { value } = await reading;
    waiter.stop();
    return value;
  }

  /** Whether the caller has taken the body. If so the real stream is locked, so that the client raises its own errors. */
  function taken(): boolean {
    if (shown?.locked) lock();
    return real().locked || response.bodyUsed;
  }

  function relay(type: "bytes" | undefined, whole?: boolean): ReadableStream {
    const source = {
      type,
      async pull(controller: Anything): Promise<void> {
        relaying = controller;
        const value = await next(whole);
        if (value !== undefined) return controller.enqueue(value);
        controller.close();
        controller.byobRequest?.respond(0);
      },
      cancel(reason: unknown): Promise<void> {
        waiter.end(reason, true);
        return (reader ?? real()).cancel(reason);
      },
    };
    // Firefox is slow to begin reading a response's stream. Reading ahead shows at once that the caller is waiting.
    return new ReadableStream(source as UnderlyingSource, { highWaterMark: whole ? 16 : 0 });
  }

  async function readWhole(name: string): Promise<unknown> {
    if (name === "blob" || name === "formData") {
      lock();
      const copy = new response.constructor(relay(undefined, true), { headers: response.headers });
      // Chromium hides a stream's error behind one of its own.
      return copy[name]().catch((error: unknown) => Promise.reject(failure ?? error));
    }
    // A second stream and response would cost more than all the rest of a call.
    const pieces: Uint8Array[] = [];
    for (let piece = await next(true); piece; piece = await next(true)) pieces.push(piece);
    if (name === "bytes") return join(pieces);
    if (name === "arrayBuffer") return join(pieces).buffer;
    decoder ??= new TextDecoder();
    const text = decoder.decode(pieces.length > 1 ? join(pieces) : pieces[0]);
    return name === "json" ? JSON.parse(text) : text;
  }

  for (const name of ["text", "json", "arrayBuffer", "bytes", "blob", "formData"]) {
    const method = response[name];
    // One that the user has replaced must go on doing what they wrote.
    if (method && (followed || method === base[name])) {
      shadow(response, name, () => (taken() ? method.call(response) : readWhole(name)));
    }
  }
  const { clone } = response;
  shadow(response, "clone", (): Response => {
    taken();
    const copy = clone.call(response);
    followWebBody(copy, origin);
    return copy;
  });
  shadow(response, GET_BODY, (): ReadableStream => {
    if (!taken()) shown ??= relay(typeOf(real()));
    return shown ?? real();
  });
  Reflect.defineProperty(response, "body", BODY);
}

function typeOf(stream: ReadableStream): "bytes" | undefined {
  try {
    stream.getReader({ mode: "byob" }).releaseLock();
    return "bytes";
  } catch {
    return undefined;
  }
}

function join(pieces: Uint8Array[]): Uint8Array {
  const bytes = new Uint8Array(pieces.reduce((sum, { length }) => sum + length, 0));
  let at = 0;
  for (const piece of pieces) {
    bytes.set(piece, at);
    at += piece.length;
  }
  return bytes;
}
