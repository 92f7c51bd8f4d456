// The rules that the HTTP adapters follow, for a client that has none.

import { __internal } from "../index.js";
import { flag, only, text, waitOrNull, whole } from "./clients/arguments.js";

const { core } = __internal();

/** Whether a response with this status counts against the server: 408, 429 and 500 to 599 do. */
export function isFailure(status: number): boolean {
  return core.httpIsFailure(whole("status", status));
}

/**
 * Whether a request may be sent a second time, as a retry or a hedge.
 * By default it has no `Idempotency-Key` header, and its body can be sent again, which a stream cannot.
 */
export function mayRetry(
  method: string,
  request: { hasIdempotencyKey?: boolean | undefined; canResendBody?: boolean | undefined } = {},
): boolean {
  const { hasIdempotencyKey = false, canResendBody = true } = only(["hasIdempotencyKey", "canResendBody"], request);
  return core.httpMayRetry(
    text("method", method),
    flag("hasIdempotencyKey", hasIdempotencyKey),
    flag("canResendBody", canResendBody),
  );
}

/** The milliseconds that a `Retry-After` header asks for, or null if it is missing or malformed. */
export function retryAfter(header: string | null | undefined): number | null {
  return waitOrNull(core.httpRetryAfter(text("header", header ?? ""), Date.now()));
}

/** The name of the breaker for an absolute URL: its origin, without credentials, or else `no-origin`. */
export function breakerName(url: string | URL): string {
  return core.httpBreakerName(url instanceof URL ? url.href : text("url", url));
}
