// One HTTP request through a breaker, whichever client sends it.

import type { Attempt } from "../../attempt.js";
import type { Origin } from "../../fetch-body.js";
import type { Sending } from "../../fetch-node-sending.js";
import { __internal, type Breaker, type CallOptions, FailedResultError } from "../../index.js";
import type { CallRules } from "../../rules.js";
import { isFailure, retryAfter } from "../http.js";

const { Attempt: Attempts, nodeClients, Report, RULES, stalled } = __internal();

/** What one attempt has received. */
export interface Reply {
  status: number;
  retryAfter: unknown;
  /** What `failIf` and a fallback see. */
  response: object;
  /** Lets go of the connection that an unread body holds. */
  release(): void;
  /** Whether a fallback has made use of the body. Only a `response` that has its body in it has this. */
  taken?(answer: unknown): boolean;
  /** Begins to watch a body that comes after the attempt. */
  follow(origin: Origin): void;
}

export interface HttpRequest<R extends Reply> {
  url: string;
  mayRetry: boolean;
  signal: AbortSignal | undefined;
  /** Begins an attempt. `sending` tells of waits and failures on the caller's side, in Node. */
  send(attempt: Attempt): { reply: Promise<R>; sending: Sending | undefined };
  /** Whether the client's error is the caller's own mistake. */
  isMistake?(error: unknown): boolean;
}

/** Gives the reply that the caller is to get, or else what a fallback has answered. All other replies are released. */
export async function callHttp<R extends Reply>(
  breaker: Breaker,
  request: HttpRequest<R>,
  answering: CallOptions,
): Promise<{ reply: R } | { answer: unknown }> {
  const { signal } = request;
  const replies = new Map<unknown, R>();
  // By number, since hedges overlap.
  const attempts: { context: Attempt; allowed: number; sending: Sending | undefined }[] = [];

  async function target(context: Attempt): Promise<object> {
    const allowed = context.remaining;
    const { reply, sending } = request.send(context);
    attempts[context.attempt] = { context, allowed, sending };
    const received = await reply;
    replies.set(received.response, received);
    return received.response;
  }

  const replyOf = (response: object): R => replies.get(response) as R;
  const rules: CallRules<object> = {
    retry: request.mayRetry,
    failIf: (response) => isFailure(replyOf(response).status),
    askedWait: (response) => retryAfter(String(replyOf(response).retryAfter)) ?? undefined,
    dropped(response) {
      replies.get(response)?.release();
      replies.delete(response);
    },
    neutral: (error, attempt) =>
      request.isMistake?.(error)
        ? Report.Ignored
        : nodeClients?.neutral(error, request.url, attempts[attempt]?.sending),
    localWait: (attempt) => attempts[attempt]?.sending?.localWait(),
    succeeded(response, broke, attempt) {
      const { context, allowed } = attempts[attempt] as (typeof attempts)[number];
      const timeoutError = () => stalled(breaker.name);
      replies.get(response)?.follow({ broke, signal, timeline: Attempts.timeline(context), allowed, timeoutError });
    },
  };

  let answer: unknown;
  try {
    answer = await breaker.execute((context) => target(context as Attempt), {
      ...answering,
      signal,
      [RULES]: rules,
    } as CallOptions);
    const reply = replies.get(answer);
    return reply ? { reply } : { answer };
  } catch (error) {
    // A fallback has passed its error on, and the caller may still read the body in it.
    if (error instanceof FailedResultError && replies.get(error.value)?.taken) answer = error.value;
    throw error;
  } finally {
    for (const [response, reply] of replies) {
      if (response !== answer && !reply.taken?.(answer)) rules.dropped(response as object);
    }
  }
}
