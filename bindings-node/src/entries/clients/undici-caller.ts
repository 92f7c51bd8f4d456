import type { Dispatcher } from "undici";
import type { Anything } from "../../types.js";

/** What the caller can do to the response that it is getting. */
export interface Source {
  abort(reason: Error): void;
  pause(): void;
  resume(): void;
}

/** The caller's side of a request. Its handler has this one controller, however many attempts there are. */
export class Caller implements Dispatcher.DispatchController {
  paused = false;
  rawHeaders: Anything = null;
  rawTrailers: Anything = null;
  source: Source | undefined;
  readonly #handler: Anything;
  readonly #cancel = new AbortController();
  #ended = false;

  constructor(handler: Dispatcher.DispatchHandler) {
    this.#handler = handler;
  }

  get signal(): AbortSignal {
    return this.#cancel.signal;
  }

  get aborted(): boolean {
    return this.signal.aborted;
  }

  get reason(): Error | null {
    return this.signal.reason ?? null;
  }

  abort(reason: Error): void {
    if (this.#ended || this.aborted) return;
    this.#cancel.abort(reason);
    this.source?.abort(this.signal.reason);
    this.fail(this.signal.reason);
  }

  pause(): void {
    this.paused = true;
    this.source?.pause();
  }

  resume(): void {
    if (!this.paused) return;
    this.paused = false;
    this.source?.resume();
  }

  /** Hands over the controller. It comes before any attempt, so that a request can be aborted while it waits. */
  start(context?: unknown): void {
    this.tell("onRequestStart", this, context);
  }

  /** As in undici, a handler that throws aborts its request. */
  tell(method: string, ...values: unknown[]): void {
    if (this.#ended) return;
    try {
      this.#handler[method]?.(...values);
    } catch (error) {
      this.abort(error as Error);
    }
  }

  /** Tells the handler of the response's end, or of the socket that an upgrade has given it. */
  finish(method: "onResponseEnd" | "onRequestUpgrade", ...values: unknown[]): void {
    this.tell(method, this, ...values);
    this.#ended = true;
  }

  fail(error: unknown): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#handler.onResponseError?.(this, error);
  }

  /** Gives the handler a fallback's response. */
  async answer(response: Anything): Promise<void> {
    if (typeof response?.arrayBuffer !== "function")
      throw new TypeError("the fallback for undici must give a Response");
    const body = Buffer.from(await response.arrayBuffer());
    const pairs: [string, string][] = [...response.headers];
    const headers: Record<string, string | string[]> = Object.fromEntries(pairs);
    const cookies = response.headers.getSetCookie();
    if (cookies.length > 1) headers["set-cookie"] = cookies;
    this.rawHeaders = pairs.flat().map((part) => Buffer.from(part, "latin1"));
    this.tell("onResponseStart", this, response.status, headers, response.statusText);
    if (body.length > 0) this.tell("onResponseData", this, body);
    this.finish("onResponseEnd", {});
  }
}
