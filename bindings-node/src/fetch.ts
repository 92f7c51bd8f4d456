import { nodeClients } from "#node-clients";
import { core } from "#platform";
import { Attempt } from "./attempt.js";
import { Breaker } from "./breaker.js";
import { Input as Report } from "./bridge.js";
import { ConfigError } from "./errors.js";
import { followWebBody, isStream, stalled } from "./fetch-body.js";
import type { Sending } from "./fetch-node-sending.js";
import { abortWithCaller } from "./fetch-signal.js";
import { isFunction } from "./hooks.js";
import type { BreakerOptions, CallOptions } from "./options.js";
import { ignore } from "./overflow.js";
import type { Registry } from "./registry.js";
import { privateRegistry } from "./registry-handle.js";
import { ADAPTER, type CallRules, REPEATS, RULES } from "./rules.js";
import type { Timeline } from "./timeline.js";
import type { Anything, Context } from "./types.js";

type Input = string | URL | Request;
type Fetch = (input: Input, init?: RequestInit) => Promise<Response>;

export interface FetchOptions extends Omit<BreakerOptions, "fallback" | "state" | "storage"> {
  /** Sends the requests. By default the global `fetch`, as it is when `wrapFetch` is called. */
  fetch?: Fetch | undefined;
  /** Holds the breakers, so that they can be watched and configured. By default a private one. */
  registry?: Registry | undefined;
  /** Names the breaker for a request, whose body it cannot read. By default the URL's origin. */
  key?: ((request: Request) => string) | undefined;
  /** Answers in place of an error, or of a failed response, which it finds in `error.value`. */
  fallback?: (error: Anything) => Response | PromiseLike<Response>;
}

const RESPONSE_RULES: Omit<CallRules<Response>, "retry"> = {
  failIf: (response) => core.httpIsFailure(response.status),
  askedWait: (response) => core.httpRetryAfter(response.headers.get("retry-after") ?? "", Date.now()) || undefined,
  // An unread body holds its connection until it is collected, and node-fetch's for ever.
  dropped(response) {
    response.body?.cancel?.().catch(ignore);
    nodeClients?.release(response);
  },
};

const CREDENTIALS = /^([^/]*\/\/)[^/?#]*@/;

/**
 * A browser's `TypeError` for a request that it will not make differs from a network error only in its message.
 * Chromium and Firefox name the method in it, unless the body could not be converted to text.
 */
const REFUSAL = /^(Failed to execute '|\w+\.)(fetch|clone)[':]|^can(no|')t convert/i;

/** A `fetch` with a breaker for each origin. Network errors, 408, 429 and 5xx are its failures. */
export function wrapFetch(options: FetchOptions = {}): Fetch {
  const { fetch: ownFetch, registry: ownRegistry, key, ...settings } = options;
  for (const [name, value] of Object.entries({ fetch: ownFetch, key })) {
    if (value && !isFunction(value)) throw new ConfigError(`${name} must be a function`);
  }
  if (ownRegistry && !isFunction(ownRegistry.get)) throw new ConfigError("registry must be a Registry");
  const { fallback } = settings;
  const marked = { ...settings, [ADAPTER]: true };
  const send = ownFetch ?? fetch;
  const registry = ownRegistry ?? privateRegistry();
  // Breakers are made on first use, which is too late to hear of a bad option. A registry's defaults may complete them.
  if (!ownRegistry) new Breaker("fetch", settings);

  return async function guardedFetch(input: Input, init?: RequestInit): Promise<Response> {
    if (isRequest(init)) return guardedFetch(new (init.constructor as typeof Request)(input, init));
    const request = isRequest(input) ? input : undefined;
    const url = request?.url ?? String(input);
    const { signal = request?.signal, body, ...rest } = init ?? {};
    const sent = { ...(request && defined(inherited(request))), ...defined(rest) };

    // A malformed request throws here, where it cannot count against the server. Another fetch may allow credentials.
    const head = new Request(absolute(ownFetch ? url.replace(CREDENTIALS, "$1") : url), {
      ...sent,
      body: body == null ? null : new Uint8Array(),
    });
    // Firefox has no `Request.body`, so there any request may carry one.
    const carried = body == null && request && request.body !== null;
    const stream: Anything = carried ? request.body : body;
    if ((carried && request.bodyUsed) || stream?.locked) {
      throw new TypeError("the request's body was already used");
    }

    const name = key ? key(head) : core.httpBreakerName(head.url);
    const breaker = registry.get(name, marked);
    const upload = body ?? (carried && nodeClients?.givenBody(request));
    const retry = core.httpMayRetry(head.method, head.headers.has("idempotency-key"), !isStream(upload));
    // A copy keeps the whole body in memory, so none is made unless it may be needed.
    const copy = retry && carried && breaker[REPEATS];
    let timeline: Timeline;
    let latest: Response | undefined;
    let unanswered = 0;
    // By the attempt's number, since hedges overlap.
    const allowances: number[] = [];
    const sendings: (Sending | undefined)[] = [];

    const target = async (context: Context): Promise<Response> => {
      const attempt = context as Attempt;
      const init = { ...sent, ...(body != null && { body }), headers: head.headers, signal: attempt.signal };
      timeline = Attempt.timeline(attempt);
      allowances[attempt.attempt] = attempt.remaining;
      // A browser's cache holds a request back until an earlier one for its URL has headers, which defeats a hedge.
      if (unanswered && !nodeClients && (sent.cache ?? (request ?? head).cache) === "default") init.cache = "no-store";
      if (copy) nodeClients?.keepDispatcher(request, init);
      const input = copy ? request.clone() : (request ?? url);
      const sending = nodeClients?.sending(input, init, upload);
      sendings[attempt.attempt] = sending;
      let response: Response;
      try {
        unanswered++;
        response = await (sending ? sending.send(send) : send(input, init));
      } finally {
        unanswered--;
      }
      if (signal && response.body) abortWithCaller(response.body, { signal, attempt });
      nodeClients?.received(response, attempt);
      latest = response;
      return response;
    };
    const rules: CallRules<Response> = {
      ...RESPONSE_RULES,
      retry,
      neutral(error: Anything, attempt) {
        if (error?.name === "TypeError" && REFUSAL.test(error.message)) return Report.Ignored;
        if (nodeClients) return nodeClients.neutral(error, head.url, sendings[attempt]);
        // A browser gives no reason.
        return head.url.startsWith("http") ? undefined : Report.Ignored;
      },
      localWait: (attempt) => sendings[attempt]?.localWait(),
      succeeded(response, broke, attempt) {
        const timeoutError = () => stalled(name);
        const origin = { broke, signal, timeline, allowed: allowances[attempt] as number, timeoutError };
        if (response.body?.getReader) followWebBody(response, origin);
        else nodeClients?.follow(response, origin);
      },
    };
    // The fallback goes with the call too, since another adapter may have made the breaker.
    const answer = await breaker.execute(target, {
      ...defined({ signal, fallback }),
      [RULES]: rules,
    } as CallOptions<Response>);
    if (latest && latest !== answer) nodeClients?.replaced(latest, answer);
    return answer;
  };
}

/** undici and node-fetch each have a class of their own. */
function isRequest(value: Anything): value is Request {
  return value?.[Symbol.toStringTag] === "Request" || value instanceof Request;
}

/** Under jsdom, `Request` is Node's or a polyfill, and knows nothing of the page. */
const absolute = (url: string): string => (globalThis.document ? new URL(url, document.baseURI).href : url);

/** What a `Request` says of itself. Given any `init`, `fetch` would forget the last two. */
function inherited({ method, headers, referrer, referrerPolicy }: Request): RequestInit {
  return { method, headers, referrer, referrerPolicy };
}

function defined(init: object): RequestInit {
  return Object.fromEntries(Object.entries(init).filter(([, value]) => value !== undefined));
}
