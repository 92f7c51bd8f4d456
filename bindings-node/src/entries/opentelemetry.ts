// Puts what a breaker does to a call on that call's span. libbreaker/opentelemetry.py gives the same names.

import { type Attributes, context, trace } from "@opentelemetry/api";
import {
  __internal,
  type Breaker,
  type BreakerEvent,
  defaultRegistry,
  type EventKind,
  type Listener,
  type Registry,
  TimeoutError,
} from "../index.js";

const { className } = __internal();

const KINDS = ["rejected", "retry", "hedge", "failure", "ignored", "fallback"] as const;
type Traced = Extract<BreakerEvent, { kind: (typeof KINDS)[number] }>;

/** A name or a command may be a URL. */
const CREDENTIALS = /\/\/[^/?#]*@/g;

/** A breaker and its registry may both be traced, and hear the same event. */
const recorded = new WeakSet<Traced>();

const seconds = (milliseconds: number | null): number | null => milliseconds && milliseconds / 1000;

/** The name and the attributes of the span's event, if it gets one. */
function describe(event: Traced): [name: string, fields: Record<string, unknown>, error?: unknown] | undefined {
  switch (event.kind) {
    case "rejected":
      return ["rejected", { reason: event.reason, dry_run: event.dryRun, retry_after: seconds(event.retryAfter) }];
    case "retry":
      return ["retry", { attempt: event.attempt, delay: seconds(event.delay) }, event.error];
    case "hedge":
      return ["hedge", { attempt: event.attempt }];
    case "fallback":
      return ["fallback", {}, event.error];
    case "failure":
      return event.timedOut ? ["timeout", { duration: seconds(event.duration), counted: true }] : undefined;
    case "ignored": {
      // The caller has its timeout all the same. That of a breaker inside the target is on the span already.
      const { error } = event;
      const timedOut = error instanceof TimeoutError && error.breaker === event.breaker && !error.breakerInfo;
      return timedOut ? ["timeout", { duration: seconds(event.duration), counted: false }] : undefined;
    }
  }
}

function record(event: Traced): void {
  const span = trace.getActiveSpan();
  if (!span?.isRecording() || recorded.has(event)) return;
  const described = describe(event);
  if (!described) return;
  recorded.add(event);
  const [name, fields, error] = described;
  const attributes: Attributes = {};
  const all = { name: event.breaker, command: event.command, bulkhead: event.bulkhead, ...fields };
  for (const [key, value] of Object.entries(all)) {
    if (value != null)
      attributes[`breaker.${key}`] = typeof value === "string" ? value.replace(CREDENTIALS, "//") : value;
  }
  const type = className(error);
  if (type) attributes["error.type"] = type;
  span.addEvent(`breaker.${name}`, attributes);
}

/** See `noteContext` in listeners.ts. */
function noteContext(): (action: () => void) => void {
  const noted = context.active();
  return (action) => context.with(noted, action);
}

const listener = Object.assign(record, { [Symbol.for("libbreaker.noteContext")]: noteContext });

/**
 * Adds rejections, retries, hedges, timeouts and fallbacks as events to the span in which each call was made.
 * Gives the function that stops it.
 */
export function traceEvents(source: Registry | Breaker<unknown> = defaultRegistry): () => void {
  if (typeof source?.on !== "function") throw new TypeError("traceEvents takes a Breaker or a Registry");
  const stops = KINDS.map((kind) => source.on<EventKind>(kind, listener as Listener));
  return () => {
    for (const stop of stops) stop();
  };
}
