// The ways to use undici, as http-replay.js drives an adapter.
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { breakerInterceptor } from "libbreaker/undici";

/** The variable names another version's module, for `make soak-undici`. */
export const { default: undici } = await import(process.env.UNDICI ?? "undici");

export const guarded = (options, dispatcher = new undici.Agent()) => dispatcher.compose(breakerInterceptor(options));

const client = (send) => ({
  connect(options) {
    const dispatcher = guarded(options);
    return (url, init) => send(url, { ...init, method: init?.method ?? "GET", dispatcher });
  },
  isNetworkError: (error) => /^(ECONNRESET|UND_ERR_SOCKET|UND_ERR_RES_CONTENT)/.test((error.cause ?? error).code),
  answer: (status, body) => new Response(body, { status }),
  statusOf: (response) => response.statusCode,
});

export const UNDICI_CLIENTS = {
  "undici's request": client(async (url, init) => {
    const { statusCode, body } = await undici.request(url, init);
    return { status: statusCode, text: await body.text() };
  }),
  "undici's stream": client(async (url, init) => {
    const [sink, seen] = [new PassThrough(), {}];
    await undici.stream(url, init, ({ statusCode }) => {
      seen.status = statusCode;
      return sink;
    });
    return { ...seen, text: await text(sink) };
  }),
};

/** It makes a stream of every body, and wraps every error. */
export const undiciFetch = client(async (url, init) => {
  const response = await undici.fetch(url, init).catch((error) => Promise.reject(error.cause ?? error));
  return { status: response.status, text: await response.text() };
});
