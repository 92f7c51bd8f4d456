// Between gRPC's statuses and the errors that a breaker deals in.

import { status as Code, Metadata, type StatusObject } from "@grpc/grpc-js";
import { InjectedError, RejectedError, TimeoutError } from "../../index.js";
import type { Anything } from "../../types.js";
import { mayRetry, outcome, retryAfter } from "./grpc-rules.js";

/** How grpc-js describes a request that it could not send, through no fault of the server's. */
const MISTAKE =
  /^(Request message serialization failure|Attempted to send message with a size|Getting metadata from plugin)/;

/** A status, in the shape of grpc-js's `ServiceError`, for `ignore`, `retryIf`, the fallback and the events. */
export class StatusError extends Error {
  readonly code: Code;
  readonly details: string;
  readonly metadata: Metadata;
  readonly retryAfter: number | null;

  constructor({ code, details, metadata }: StatusObject) {
    super(`${code} ${Code[code]}: ${details}`);
    this.code = code;
    this.details = details;
    this.metadata = metadata;
    this.retryAfter = retryAfter(pushbackOf(metadata));
  }
}

export const localStatus = (code: Code, details: string): StatusObject => ({ code, details, metadata: new Metadata() });

const pushbackOf = (metadata: Metadata): string | undefined => metadata.get("grpc-retry-pushback-ms")[0]?.toString();

export const isIgnored = ({ code, details }: StatusObject): boolean =>
  outcome(code) === "ignored" || (outcome(code) === "failure" && MISTAKE.test(details));

/** The status that tells the caller of an error. grpc-js copies its fields, `cause` too, to the `ServiceError`. */
export function statusOf(error: Anything): StatusObject & { cause?: unknown } {
  if (error instanceof StatusError) return { code: error.code, details: error.details, metadata: error.metadata };
  return { ...localStatus(codeOf(error), String(error?.message ?? error)), cause: error };
}

function codeOf(error: unknown): Code {
  if (error instanceof RejectedError || error instanceof InjectedError) return Code.UNAVAILABLE;
  return error instanceof TimeoutError ? Code.DEADLINE_EXCEEDED : Code.INTERNAL;
}

export function mayRetryAfter(error: unknown, canResend: boolean): boolean {
  const { code, metadata } = statusOf(error);
  return mayRetry(code, { pushback: pushbackOf(metadata), canResend });
}
