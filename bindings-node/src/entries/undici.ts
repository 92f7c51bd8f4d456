// An interceptor for undici's `dispatcher.compose()`.

import type { Dispatcher } from "undici";
import type { Attempt } from "../attempt.js";
import { __internal, type BreakerOptions, ConfigError, type Registry } from "../index.js";
import type { Anything } from "../types.js";
import { breakersOf } from "./clients/breakers.js";
import { callHttp } from "./clients/http-call.js";
import { Caller } from "./clients/undici-caller.js";
import { Exchange } from "./clients/undici-exchange.js";
import { discardUnsent } from "./clients/unsent.js";
import { breakerName, mayRetry } from "./http.js";

const { nodeClients } = __internal();

export interface UndiciOptions extends Omit<BreakerOptions, "fallback" | "state" | "storage"> {
  /** Holds the breakers, so that they can be watched and configured. By default a private one. */
  registry?: Registry | undefined;
  /** Names the breaker for a request. By default its origin. */
  key?: ((request: Dispatcher.DispatchOptions) => string) | undefined;
  /** Answers in place of an error, or of a failed response, whose `statusCode` and `headers` are in `error.value`. */
  fallback?: ((error: Anything) => Response | PromiseLike<Response>) | undefined;
}

/** An interceptor with a breaker for each origin. Network errors, 408, 429 and 5xx are its failures. */
export function breakerInterceptor(options: UndiciOptions = {}): Dispatcher.DispatcherComposeInterceptor {
  const breakers = breakersOf<[Dispatcher.DispatchOptions]>("breakerInterceptor", options);

  return (dispatch) => {
    if (typeof dispatch !== "function") {
      throw new TypeError("this interceptor is for undici's compose(); the one for grpc-js is in libbreaker/grpc");
    }
    // The waits for its connections are kept under this object.
    const dispatcher = { dispatch };

    return (given, handler) => {
      if (!handler.onRequestStart) throw new TypeError("breakerInterceptor needs undici 7 or later");
      const caller = new Caller(handler);
      let hasRoom = true;
      let begun = false;

      async function run(): Promise<void> {
        const request = withReusableHeaders(given);
        const breaker = breakers.find(() => nameOf(request), request);
        const body: Anything = request.body;
        // Until an attempt has the stream, nobody else listens, and its error would end the process.
        if (body?.pipe) body.on("error", (error: Error) => caller.abort(error));

        function send(attempt: Attempt) {
          begun = true;
          const exchange = new Exchange(caller, attempt.signal);
          const init: Anything = { dispatcher };
          const sending = nodeClients?.sending({}, init, body);
          const start = (): Anything => {
            hasRoom = init.dispatcher.dispatch({ ...request, body: init.body ?? body }, exchange);
          };
          if (sending) sending.send(start);
          else start();
          return { reply: exchange.reply, sending };
        }

        const repeatable = mayRetry(request.method, {
          hasIdempotencyKey: headerNames(request.headers).some((name) => /^idempotency-key$/i.test(name)),
          canResendBody: request.idempotent !== false && canResend(body),
        });
        caller.start();
        const sent = { url: String(request.origin), mayRetry: repeatable, signal: caller.signal, send };
        const outcome = await callHttp(breaker, sent, breakers.answering);
        if ("reply" in outcome) outcome.reply.deliver();
        else await caller.answer(outcome.answer);
      }

      run()
        .catch((error) => caller.fail(error))
        .finally(() => begun || discardUnsent(given.body));
      return hasRoom;
    };
  };
}

function nameOf({ origin }: Dispatcher.DispatchOptions): string {
  if (origin) return breakerName(String(origin));
  throw new ConfigError(
    "undici has not said which origin this request is for: give it an origin, or use the option key",
  );
}

/** Headers from an iterator could be read only once. */
function withReusableHeaders(request: Dispatcher.DispatchOptions): Dispatcher.DispatchOptions {
  const headers: Anything = request.headers;
  if (typeof headers !== "object" || Array.isArray(headers) || !headers?.[Symbol.iterator]) return request;
  return { ...request, headers: [...headers].flat() };
}

function headerNames(headers: Anything): string[] {
  if (Array.isArray(headers)) return headers.filter((_, index) => index % 2 === 0);
  return Object.keys(headers ?? {}).filter((name) => headers[name] !== undefined);
}

/** undici also sends streams and iterators of every kind. */
function canResend(body: Anything): boolean {
  if (Object(body) !== body || ArrayBuffer.isView(body) || Array.isArray(body)) return true;
  return ["ArrayBuffer", "Blob", "File", "FormData"].includes(body[Symbol.toStringTag]);
}
