// Follows the caller's reading of node-fetch's response, whose body is one of Node's own streams.

import type { Readable } from "node:stream";
import { type Origin, shadow, Waiter } from "./fetch-body.js";
import type { Anything } from "./types.js";

const WHOLE_READS = ["text", "json", "arrayBuffer", "buffer", "blob", "formData", "textConverted"];

export const isNodeStream = (body: Anything): body is Readable => typeof body?.pipe === "function";

export function followNodeBody(response: Anything, origin: Origin): void {
  if (!isNodeStream(response.body)) return;
  let follower = new Follower(response.body, origin);
  for (const name of WHOLE_READS) {
    const method = response[name];
    const read = (): Promise<unknown> => method.call(response);
    if (method) shadow(response, name, () => (response.bodyUsed ? read() : follower.readWhole(read)));
  }
  const { clone } = response;
  shadow(response, "clone", (): Response => {
    // Each of the two gets a new stream, into which the old one is piped.
    const copy = clone.call(response);
    follower.stopWaiting();
    follower = new Follower(response.body, origin);
    followNodeBody(copy, origin);
    return copy;
  });
}

/** Learns from a stream's events when it is waited for, and how it ends. */
class Follower {
  readonly #body: Readable;
  readonly #waiter: Waiter;
  #wanted = false;
  #whole = false;
  #waits = true;
  /** The server's error, which counts once the body is wanted. */
  #broken: unknown;

  constructor(body: Readable, origin: Origin) {
    this.#body = body;
    this.#waiter = new Waiter(origin);
    if (isFromServer(body.errored)) this.#broken = body.errored;
    // A listener for its data would change how the stream flows.
    const { emit } = body;
    shadow(body, "emit", (event: string, ...values: unknown[]): boolean => {
      this.#observe(event, values[0]);
      return emit.call(body, event, ...values);
    });
    // This event is emitted only if it has a listener.
    body.on("newListener", () => {});
  }

  async readWhole(read: () => Promise<unknown>): Promise<unknown> {
    this.#whole = true;
    this.#want();
    try {
      return await read();
    } catch (error) {
      // The stream never hears of node-fetch 2's own timeout.
      if ((error as Anything)?.type === "body-timeout") this.#waiter.end(error);
      throw error;
    } finally {
      this.stopWaiting();
    }
  }

  stopWaiting(): void {
    this.#waits = false;
    this.#waiter.stop();
  }

  #want(): void {
    this.#wanted = true;
    if (this.#broken) this.#waiter.end(this.#broken);
    else if (this.#waits) this.#waiter.wait(this.#whole);
  }

  #observe(event: string, value: unknown): void {
    if (event === "data" || (event === "newListener" && (value === "data" || value === "readable"))) {
      this.#want();
    } else if (event === "end") {
      this.stopWaiting();
    } else if (event === "error" && isFromServer(value)) {
      this.#broken = value;
      if (this.#wanted) this.#want();
    } else if (event === "error" || event === "close") {
      // With data left over, it was not the server that held things up.
      if (this.#body.readableLength === 0) this.#waiter.end(value, true);
      this.stopWaiting();
    }
  }
}

/** A stream also gets the errors of whatever it is piped to. Node's own "Premature close" is one, and shows its code. */
function isFromServer(error: Anything): boolean {
  const premature = error?.code === "ERR_STREAM_PREMATURE_CLOSE" && `${error}` === "Error: Premature close";
  return premature || /^(ECONNRESET|ETIMEDOUT|HPE_|Z_|ERR__ERROR_)/.test(error?.code);
}
