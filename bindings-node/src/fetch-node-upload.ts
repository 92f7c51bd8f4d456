// What a request's own body has to do with its failure, in Node.

import { isNodeStream } from "./fetch-node-body.js";
import type { Anything } from "./types.js";

export interface Upload {
  /** Whether the client wants a piece that the caller has not given. It wants none while the server is not reading. */
  stalled(): boolean;
  /** Whether it failed, and so gave the client this reason to. */
  caused(reason: unknown): boolean;
}

/** A field that Node or a client keeps under a symbol which it does not export. */
export function internal(object: Anything, description: string): Anything {
  const key = object && Object.getOwnPropertySymbols(object).find((symbol) => symbol.description === description);
  return key && object[key];
}

/** Streams are only looked at once something has gone wrong, so the client gets the caller's own. */
export function watchUpload(body: Anything, init: Anything): Upload | undefined {
  if (isNodeStream(body)) {
    return {
      // node-fetch 2 goes on waiting for a stream that has failed.
      stalled: () => body.readableAborted || (body.readableLength === 0 && (body as Anything)._readableState?.reading),
      caused: (reason) => reason != null && body.errored === reason,
    };
  }
  if (body?.getReader) {
    return {
      stalled: () => internal(internal(body, "kState")?.reader, "kState")?.readRequests?.length > 0,
      // Loaded here, as it would double the time to import the package.
      caused: () => require("node:stream").isErrored(body),
    };
  }
  if (!body?.[Symbol.asyncIterator]) return undefined;
  const pieces = new Pieces(body);
  init.body = pieces;
  return pieces;
}

/** Stands in for an async iterable, which has no state to look at. */
class Pieces implements Upload {
  readonly #source: AsyncIterable<unknown>;
  #awaited = false;
  #failed = false;

  constructor(source: AsyncIterable<unknown>) {
    this.#source = source;
  }

  stalled(): boolean {
    return this.#awaited;
  }

  caused(): boolean {
    return this.#failed;
  }

  [Symbol.asyncIterator](): AsyncIterator<unknown> {
    const iterator = this.#source[Symbol.asyncIterator]();
    return {
      next: async () => {
        this.#awaited = true;
        try {
          return await iterator.next();
        } catch (error) {
          this.#failed = true;
          throw error;
        } finally {
          this.#awaited = false;
        }
      },
      return: async (value) => iterator.return?.(value) ?? { done: true, value },
    };
  }
}

/**
 * undici hangs on a body that is longer than its `Content-Length`, but refuses a length that is no number.
 * node-fetch replaces the header with the right one either way, so throwing here would refuse requests that work.
 */
export function refuseShortLength({ body, headers }: { body: Anything; headers: Headers }): void {
  const declared = headers.get("content-length");
  if (declared === null) return;
  const text = typeof body === "string" || body instanceof URLSearchParams;
  const length = text ? Buffer.byteLength(String(body)) : (body.byteLength ?? body.size);
  if (Number(declared) < length) headers.set("content-length", "less than the body's");
}
