// A client interceptor for @grpc/grpc-js, and the rules that it follows.

import { InterceptingCall, type Interceptor, type Metadata } from "@grpc/grpc-js";
import type { BreakerOptions, Registry } from "../index.js";
import type { Anything } from "../types.js";
import { breakersOf } from "./clients/breakers.js";
import { GuardedCall } from "./clients/grpc-call.js";

export { breakerName, mayRetry, outcome, retryAfter } from "./clients/grpc-rules.js";

export interface GrpcOptions extends Omit<BreakerOptions, "fallback" | "hedgeAfter" | "state" | "storage"> {
  /** Holds the breakers, so that they can be watched and configured. By default a private one. */
  registry?: Registry | undefined;
  /** Names the breaker for a call of a method such as `/shop.Prices/Get`. By default its service. */
  key?: ((method: string, metadata: Metadata) => string) | undefined;
  /** Gives the response in place of an error, or for a stream an iterable of responses. */
  fallback?: ((error: Anything, method: string) => unknown) | undefined;
}

/** An interceptor with a breaker for each service. When the breaker ends a call, its error is the `cause`. */
export function breakerInterceptor(options: GrpcOptions = {}): Interceptor {
  const breakers = breakersOf<[string, Metadata]>("breakerInterceptor", options, {
    hedgeAfter: "nothing says that a gRPC call is safe to run twice",
  });
  return (callOptions, nextCall) => {
    if (typeof nextCall !== "function") {
      throw new TypeError("this interceptor is for a client of grpc-js; the one for undici is in libbreaker/undici");
    }
    return new InterceptingCall(new GuardedCall(breakers, callOptions, nextCall));
  };
}
