import { core } from "#platform";
import { Breaker } from "./breaker.js";
import type { Anything, BreakerOptions, CallOptions } from "./options.js";
import { Registry } from "./registry.js";
import { type CallRules, RULES } from "./rules.js";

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
  // An unread body holds its connection until it is collected.
  dropped: (response) => void response.body?.cancel?.().catch(() => {}),
};

const CREDENTIALS = /(?<=^[^/]*\/\/)[^/?#]*@/;

/** A `fetch` with a breaker for each origin. Network errors, 408, 429 and 5xx are its failures. */
export function wrapFetch(options: FetchOptions = {}): Fetch {
  const { fetch: ownFetch, registry: ownRegistry, key, ...settings } = options;
  const send = ownFetch ?? fetch;
  const registry = ownRegistry ?? new Registry();
  // Breakers are made on first use, which is too late to hear of a bad option. A registry's defaults may complete them.
  if (!ownRegistry) new Breaker("fetch", settings);

  return async function guardedFetch(input: Input, init?: RequestInit): Promise<Response> {
    if (init instanceof Request) return guardedFetch(new Request(input, init));
    const request = input instanceof Request ? input : undefined;
    const url = request?.url ?? String(input);
    const { signal = request?.signal, body, ...rest } = init ?? {};
    const sent = { ...(request && inherited(request)), ...defined(rest) };

    // A malformed request throws here, where it cannot count against the server. Another fetch may allow credentials.
    const head = new Request(ownFetch ? url.replace(CREDENTIALS, "") : url, {
      ...sent,
      body: body == null ? null : new Uint8Array(),
    });
    const breaker = registry.get(key ? key(head) : core.httpBreakerName(head.url), settings);
    const retry = core.httpMayRetry(head.method, head.headers.has("idempotency-key"), !isStream(body));
    // A copy keeps the whole body in memory, so none is made unless it may be needed.
    const copy = retry && request?.body && breaker.snapshot().options.retries;

    return breaker.execute(
      (attempt) =>
        send(copy ? request.clone() : (request ?? url), {
          ...sent,
          ...(body != null && { body }),
          headers: head.headers,
          // The caller's signal must still be able to abort the body once the call is over.
          signal: signal ? AbortSignal.any([attempt.signal, signal]) : attempt.signal,
        }),
      { signal, [RULES]: { ...RESPONSE_RULES, retry } } as CallOptions<Response>,
    );
  };
}

/** What a `Request` says of itself. Given any `init`, `fetch` would forget the last two. */
function inherited({ method, headers, referrer, referrerPolicy }: Request): RequestInit {
  return { method, headers, referrer, referrerPolicy };
}

function defined(init: RequestInit): RequestInit {
  return Object.fromEntries(Object.entries(init).filter(([, value]) => value !== undefined));
}

/** Node also sends async iterables, its own streams among them. */
function isStream(body: unknown): boolean {
  return body instanceof ReadableStream || Symbol.asyncIterator in Object(body);
}
