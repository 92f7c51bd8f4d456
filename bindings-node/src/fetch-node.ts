// What `wrapFetch` must know of Node's clients: undici, which is also the global `fetch`, and node-fetch.
// Only the build for Node includes it.

import type { Readable } from "node:stream";
import { Attempt } from "./attempt.js";
import { Input } from "./bridge.js";
import { followNodeBody, isNodeStream } from "./fetch-node-body.js";
import { Sending } from "./fetch-node-sending.js";
import { internal } from "./fetch-node-upload.js";
import { ignore } from "./overflow.js";
import type { Anything } from "./types.js";

export type NodeClients = typeof nodeClients;

/** The codes, of an error or of its cause, for a request that is malformed or a dispatcher that was closed. */
const REFUSAL_CODES = new Set([
  "ERR_INVALID_CHAR",
  "ERR_INVALID_HTTP_TOKEN",
  "ERR_UNESCAPED_CHARACTERS",
  "UND_ERR_CLOSED",
  "UND_ERR_DESTROYED",
  "UND_ERR_INVALID_ARG",
  "UND_ERR_NOT_SUPPORTED",
  "UND_ERR_REQ_CONTENT_LENGTH_MISMATCH",
]);

/** These have no code. Not every `TypeError` is one: other clients, and mocks, throw that for the network. */
const REFUSAL_MESSAGE = new RegExp(
  [
    "^Request(Init| constructor):",
    "^Failed to parse URL",
    "^Cannot construct a Request",
    "^Request cannot be constructed",
    "^Request with GET/HEAD method",
    "should not be disturbed or locked$",
    "^(keepalive|unusable|Invalid URL)$",
    "body is a symbol|detached ArrayBuffer",
    "ReadableStream, mode should be",
    "is not a legal HTTP header",
    "^Only absolute URLs",
    "embedded credentials",
  ].join("|"),
);

const SCHEME_MESSAGE = /scheme|protocols are supported|^not implemented/;

/** For each of node-fetch's responses, the attempt that got it and its stream before any cloning. */
const sources = new WeakMap<Response, { attempt: Attempt; body: Readable }>();

export const nodeClients = {
  sending: (...parts: ConstructorParameters<typeof Sending>): Sending => new Sending(...parts),

  /** Whether the client's `error` is the fault of the caller, or of the stream that they are uploading. */
  neutral(error: Anything, url: string, sending: Sending | undefined): Input.Ignored | Input.Refused | undefined {
    const reason = error?.cause ?? error;
    if (reason?.code === "UND_ERR_MAX_ORIGINS_REACHED") return Input.Refused;
    const refused =
      // undici's redirect interceptor blames the arguments for the server's loop.
      (REFUSAL_CODES.has(reason?.code) && !/^Redirect loop/.test(reason.message)) ||
      (error?.name === "TypeError" && REFUSAL_MESSAGE.test(error.message)) ||
      // Otherwise it was the server that redirected there.
      (!/^https?:/.test(url) && SCHEME_MESSAGE.test(reason?.message)) ||
      sending?.upload?.caused(reason);
    return refused ? Input.Ignored : undefined;
  },

  /** The body that node-fetch's `Request` was made with. It cannot send a stream twice, even from a clone. */
  givenBody: (request: Request): unknown => internal(request, "Body internals")?.body,

  /** Before undici 7, and so before Node 24, a clone loses its request's dispatcher. */
  keepDispatcher(request: Request, init: Anything): void {
    const dispatcher = internal(request, "dispatcher");
    if (dispatcher) init.dispatcher ??= dispatcher;
  },

  received(response: Response, attempt: Attempt): void {
    const body: unknown = response.body;
    if (isNodeStream(body)) sources.set(response, { attempt, body });
  },

  /** Destroying the body would leave the socket of node-fetch 2 open. */
  release(response: Response): void {
    const source = sources.get(response);
    if (!source) return;
    // A response that has been cloned has a stream with no listener, and an error there would end the process.
    (response.body as Anything).on("error", ignore);
    Attempt.abort(source.attempt, undefined);
  },

  /** Releases a response in whose place a fallback has answered, unless the fallback has made use of its body. */
  replaced(response: Response, answer: Response): void {
    const body: Anything = sources.get(response)?.body;
    if (body?.readableFlowing === null && !response.bodyUsed && body !== answer?.body) nodeClients.release(response);
  },

  follow: followNodeBody,
  internal,
};
