// The rules that the gRPC interceptor follows.

import { __completeEngine, __internal } from "../../index.js";
import { flag, only, text, waitOrNull, whole } from "./arguments.js";

const { core } = __internal();
__completeEngine();

/** What a call that ended with this status code counts as. A code such as `NOT_FOUND` shows that the server works. */
export function outcome(code: number): "success" | "failure" | "ignored" {
  return core.grpcOutcome(whole("code", code)) as ReturnType<typeof outcome>;
}

/**
 * Whether a call that ended with this code may be sent again. `pushback` is the trailer `grpc-retry-pushback-ms`.
 * Set `canResend` to false if its requests are a stream, or if the caller has had a response from it.
 */
export function mayRetry(
  code: number,
  call: { pushback?: string | null | undefined; canResend?: boolean | undefined } = {},
): boolean {
  const { pushback, canResend = true } = only(["pushback", "canResend"], call);
  return core.grpcMayRetry(
    whole("code", code),
    pushback != null,
    text("pushback", pushback ?? ""),
    flag("canResend", canResend),
  );
}

/** The milliseconds that a pushback asks for, or null if it is missing, negative or malformed. */
export function retryAfter(pushback: string | null | undefined): number | null {
  return waitOrNull(core.grpcRetryAfter(text("pushback", pushback ?? "")));
}

/** The name of the breaker for a method: its service, as in `shop.Prices` for `/shop.Prices/Get`. */
export function breakerName(method: string): string {
  return core.grpcBreakerName(text("method", method));
}
