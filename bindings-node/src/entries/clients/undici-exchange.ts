import type { Duplex } from "node:stream";
import type { Dispatcher } from "undici";
import type { Origin, Waiter } from "../../fetch-body.js";
import { __internal } from "../../index.js";
import type { Anything } from "../../types.js";
import { Held } from "./held.js";
import type { Reply } from "./http-call.js";
import type { Caller, Source } from "./undici-caller.js";

const { Waiter: BodyWaiter } = __internal();

type Controller = Dispatcher.DispatchController;
type Headers = Record<string, string | string[] | undefined>;

/** How many bytes are read before the caller has the response. A short one that is retried so keeps its connection. */
const READ_AHEAD = 65_536;

/** One attempt: the handler that undici gets. It holds the response back until the breaker has judged its headers. */
export class Exchange implements Dispatcher.DispatchHandler, Source {
  readonly reply: Promise<Reply & { deliver(): void }>;
  #resolve!: (reply: Awaited<Exchange["reply"]>) => void;
  #reject!: (error: unknown) => void;
  readonly #caller: Caller;
  readonly #held = new Held<Caller>();
  #heldBytes = 0;
  #controller: Controller | undefined;
  #context: unknown;
  #socket: Duplex | undefined;
  #waiter: Waiter | undefined;
  /** Why it was stopped, perhaps before it had a connection. */
  #stopped: Error | undefined;
  #ended = false;

  constructor(caller: Caller, signal: AbortSignal) {
    this.#caller = caller;
    this.reply = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    signal.addEventListener("abort", () => this.abort(signal.reason));
  }

  abort(reason: Error): void {
    if (this.#stopped) return;
    this.#stopped = reason;
    this.#reject(reason);
    this.#waiter?.end(reason, true);
    this.#socket?.destroy();
    if (!this.#ended) this.#controller?.abort(reason);
  }

  pause(): void {
    this.#waiter?.stop();
    if (!this.#ended) this.#controller?.pause();
  }

  resume(): void {
    this.#awaitData();
    if (!this.#ended) this.#controller?.resume();
  }

  onRequestStart(controller: Controller, context: unknown): void {
    this.#controller = controller;
    this.#context = context;
    if (this.#stopped) controller.abort(this.#stopped);
  }

  onBodySent(...values: unknown[]): void {
    this.#caller.tell("onBodySent", ...values);
  }

  onRequestSent(): void {
    this.#caller.tell("onRequestSent");
  }

  onResponseStarted(): void {
    this.#caller.tell("onResponseStarted");
  }

  onRequestUpgrade(controller: Controller, statusCode: number, headers: Headers, socket: Duplex): void {
    this.#ended = true;
    this.#socket = socket;
    if (this.#stopped) socket.destroy();
    this.#received(controller, statusCode, headers);
    this.#held.add((caller) => caller.finish("onRequestUpgrade", statusCode, headers, socket));
  }

  onResponseStart(controller: Controller, statusCode: number, headers: Headers, statusMessage?: string): void {
    const start = (caller: Caller) => caller.tell("onResponseStart", caller, statusCode, headers, statusMessage);
    if (statusCode < 200) {
      this.#caller.rawHeaders = controller?.rawHeaders;
      start(this.#caller);
    } else {
      this.#received(controller, statusCode, headers);
      this.#held.add(start);
    }
  }

  onResponseData(controller: Controller, chunk: Buffer): void {
    this.#held.add((caller) => caller.tell("onResponseData", caller, chunk));
    if (this.#held.passing) {
      this.#awaitData();
    } else {
      this.#heldBytes += chunk.length;
      if (this.#heldBytes > READ_AHEAD) controller.pause();
    }
  }

  onResponseEnd(controller: Controller, trailers: Headers): void {
    this.#ended = true;
    this.#waiter?.stop();
    const raw = controller?.rawTrailers;
    this.#held.add((caller) => {
      caller.rawTrailers = raw;
      caller.finish("onResponseEnd", trailers);
    });
  }

  onResponseError(controller: Controller, error: Error): void {
    this.#ended = true;
    // undici's `responseError` interceptor has made this error of a whole response.
    const { code, statusCode, headers }: Anything = error ?? {};
    const answered = code === "UND_ERR_RESPONSE";
    if (answered) this.#received(controller, statusCode, headers ?? {});
    else this.#reject(error);
    this.#held.add((caller) => {
      if (!this.#stopped && !answered) this.#waiter?.end(error);
      caller.fail(error);
    });
  }

  #received(controller: Controller, statusCode: number, headers: Headers): void {
    // Another interceptor may have changed it since the request began.
    this.#controller = controller;
    const raw = controller?.rawHeaders;
    this.#resolve({
      status: statusCode,
      retryAfter: headers["retry-after"],
      response: { statusCode, headers },
      release: () => this.abort(new DOMException("the response was replaced", "AbortError")),
      follow: (origin: Origin) => {
        this.#waiter = new BodyWaiter(origin);
      },
      deliver: () => this.#deliver(raw),
    });
  }

  #deliver(rawHeaders: unknown): void {
    const caller = this.#caller;
    caller.source = this;
    caller.rawHeaders = rawHeaders;
    if (caller.aborted) this.abort(caller.signal.reason);
    // The redirect interceptor tells its history in this way.
    if (this.#context) caller.start(this.#context);
    this.#held.passTo(caller);
    if (caller.paused) this.pause();
    else this.resume();
  }

  #awaitData(): void {
    if (!this.#ended && !this.#stopped && !this.#caller.paused) this.#waiter?.wait();
  }
}
