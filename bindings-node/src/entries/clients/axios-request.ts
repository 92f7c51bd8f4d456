// One request of axios, from after its interceptors and transforms to before those of its response.

import type { Attempt } from "../../attempt.js";
import type { Origin } from "../../fetch-body.js";
import { __internal } from "../../index.js";
import type { BodyBroke } from "../../rules.js";
import type { Anything } from "../../types.js";
import { breakerName, mayRetry } from "../http.js";
import type { Breakers } from "./breakers.js";
import { callHttp, type Reply } from "./http-call.js";
import { discardUnsent } from "./unsent.js";

const {
  Attempt: Attempts,
  abortWithCaller,
  followWebBody,
  ignore,
  isStream,
  nodeClients,
  Report,
  unwatch,
  watch,
} = __internal();

const MISTAKE_CODE = /^ERR_(BAD_OPTION|BAD_REQUEST|CANCELED|FR_MAX_BODY|HTTP_INVALID_HEADER|INVALID_|NOT_SUPPORT)/;
const MISTAKE_MESSAGE = /^(Unknown adapter|maxContentLength size)/;
/** What `XMLHttpRequest` throws for a URL, method or header that it will not send. */
const XHR_REFUSAL = /^(Syntax|Security)Error$/;

const attemptSignals = new WeakSet<object>();
/** The attempts in which the caller's `beforeRedirect` has thrown, and their errors. */
const vetoed = new WeakSet<object>();

export const isAttempt = (config: Anything): boolean => attemptSignals.has(config.signal);

/** Stands in for `adapter`, which `bare` runs for each attempt. */
export async function sendThroughBreaker(
  bare: Anything,
  breakers: Breakers<[Anything]>,
  config: Anything,
  adapter: unknown,
): Promise<unknown> {
  if (!config.headers.get) throw new TypeError("guardAxios needs axios 1 or later");
  const url = absolute(bare.getUri({ ...config, adapter, params: null }));
  const { data, headers } = config;
  // Until an attempt has the stream, nobody else listens, and its error would end the process.
  if (data?.pipe) data.on?.("error", ignore);
  const [signal, stopListening] = cancellation(config);
  let sent = false;

  function send(attempt: Attempt) {
    sent = true;
    const init: Anything = { agent: url.startsWith("https:") ? config.httpsAgent : config.httpAgent };
    const sending = nodeClients?.sending({}, init, data);
    attemptSignals.add(attempt.signal);
    // axios stops listening when it rejects a status, and then nothing could release that response's stream.
    if (config.responseType === "stream") attempt.signal.removeEventListener = ignore;
    const once = {
      adapter,
      data: init.body ?? data,
      signal: attempt.signal,
      transformRequest: [],
      transformResponse: [],
      beforeRedirect: config.beforeRedirect && notingVetoes(config.beforeRedirect, attempt),
    };
    const request = () =>
      data?.pipe && data.errored ? Promise.reject(data.errored) : bare.request({ ...config, ...once });
    const reply = (sending ? sending.send(request) : request()).then(
      (response: Anything) => new AxiosReply(response, attempt, config),
      (error: Anything) => {
        // Those who send `error.config` again must find the caller's own signal and transforms.
        if (error?.config) error.config = config;
        if (error?.response) error.response.config = config;
        if (vetoed.has(attempt)) vetoed.add(Object(error));
        if (!isRejectedStatus(error)) throw error;
        return new AxiosReply(error.response, attempt, config, error);
      },
    );
    return { reply: reply as Promise<AxiosReply>, sending };
  }

  try {
    const breaker = breakers.find(() => breakerName(url), config);
    const repeatable = mayRetry(config.method, {
      hasIdempotencyKey: Boolean(headers.get("idempotency-key")),
      canResendBody: !isStream(data),
    });
    const outcome = await callHttp(breaker, { url, mayRetry: repeatable, signal, send, isMistake }, breakers.answering);
    if ("answer" in outcome) return fromFallback(outcome.answer, config);
    if (outcome.reply.rejection) throw outcome.reply.rejection;
    return outcome.reply.response;
  } finally {
    stopListening();
    if (!sent) discardUnsent(data);
  }
}

/** axios gives the error of this hook the same code as that for a bad `Location`, which is the server's fault. */
function notingVetoes(beforeRedirect: (...values: unknown[]) => void, attempt: Attempt) {
  return (...values: unknown[]): void => {
    try {
      beforeRedirect(...values);
    } catch (error) {
      vetoed.add(attempt);
      throw error;
    }
  };
}

class AxiosReply implements Reply {
  readonly status: number;
  readonly retryAfter: unknown;
  /** The body, if the caller has asked for a stream. */
  readonly #stream: Anything;
  readonly #attempt: Attempt;

  /** `rejection` is the error that `validateStatus` has led to. */
  constructor(
    readonly response: Anything,
    attempt: Attempt,
    config: Anything,
    readonly rejection?: unknown,
  ) {
    response.config = config;
    // A custom adapter need not give one.
    this.status = Number(response.status) || 0;
    this.retryAfter = response.headers.get("retry-after");
    this.#attempt = attempt;
    if (!isStream(response.data)) return;
    this.#stream = response.data;
    if (config.signal) abortWithCaller(this.#stream, { signal: config.signal, attempt });
  }

  release(): void {
    const stream = this.#stream;
    if (!stream) return;
    stream.on?.("error", ignore);
    Attempts.abort(this.#attempt, undefined);
    stream.cancel?.().catch(ignore);
    stream.destroy?.();
    this.response.request?.destroy?.();
  }

  taken(answer: Anything): boolean {
    const stream = this.#stream;
    return !!stream && (stream === answer?.data || (stream.locked ?? stream.readableFlowing !== null));
  }

  follow(origin: Origin): void {
    const stream = this.#stream;
    const broke: BodyBroke = (how, error, ...times) => {
      if (how !== Report.BodyFailed || !isMistake(error)) origin.broke(how, error, ...times);
    };
    if (stream?.getReader) {
      const holder = new Response(stream);
      followWebBody(holder, { ...origin, broke });
      this.response.data = holder.body;
    } else if (stream) {
      nodeClients?.follow({ body: stream }, { ...origin, broke });
    }
  }
}

/** An error for a body that was cut has a response too, but that has no data. */
function isRejectedStatus(error: Anything): boolean {
  return !!error?.response && (error.response.data !== undefined || /status code/.test(error.message));
}

function isMistake(error: Anything): boolean {
  if (vetoed.has(error) || MISTAKE_CODE.test(error?.code) || MISTAKE_MESSAGE.test(error?.message)) return true;
  // The fetch adapter has no request if `Request` has refused to make one.
  if (error?.isAxiosError && !error.request && error.name === "TypeError") return true;
  return error?.[Symbol.toStringTag] === "DOMException" && XHR_REFUSAL.test(error.name);
}

/** A URL that cannot be read is left for the adapter to refuse. */
function absolute(url: string): string {
  try {
    return new URL(url, globalThis.document?.baseURI ?? globalThis.location?.href).href;
  } catch {
    return "";
  }
}

/** One signal for both of the ways to cancel, and a function that lets go of them. */
function cancellation({ signal, cancelToken }: Anything): [AbortSignal | undefined, () => void] {
  if (!cancelToken) return [signal ?? undefined, ignore];
  const controller = new AbortController();
  const abort = (reason: unknown): void => controller.abort(reason);
  const watcher = { cancel: () => abort(signal.reason) };
  cancelToken.subscribe(abort);
  if (signal) watch(signal, watcher);
  const stop = (): void => {
    cancelToken.unsubscribe(abort);
    if (signal) unwatch(signal, watcher);
  };
  return [controller.signal, stop];
}

function fromFallback(answer: Anything, config: unknown): unknown {
  if (!("data" in Object(answer))) throw new TypeError("the fallback for axios must give an object with data");
  return { status: 200, statusText: "", headers: {}, ...answer, config };
}
