import { core, read } from "#platform";
import { NONE, Report, Slot } from "./core.js";
import { askedWait } from "./given.js";
import { type Link, withError } from "./link.js";
import { finalizer } from "./memory.js";
import type { Duration } from "./options.js";

/** Leave for one call, from `Breaker.start`. Only its first settling counts. Dropped unsettled, it is ignored. */
export interface Permit {
  success(): void;
  /** `retryAfter` is the wait that the dependency asked for. By default it is the error's. */
  failure(error?: unknown, options?: { retryAfter?: Duration | null | undefined }): void;
  /** The call says nothing about the dependency. */
  ignore(): void;
}

interface Grant {
  link: Link;
  ticket: number;
  started: number;
  tag: number;
  token?: unknown;
}

const dropped = finalizer<Grant>((grant) => settle(grant, Report.Ignored));

/** @internal */
export function start(link: Link): Permit {
  const now = link.consult(true);
  core.start(link.enter(now), now);
  const events = link.leave();
  if (read(Slot.Step)) {
    const error = link.rejection();
    link.publish(events, withError(error));
    throw error;
  }
  const grant: Grant = { link, ticket: read(Slot.Value), started: read(Slot.Started), tag: read(Slot.Tag) };
  if (read(Slot.Tracked)) grant.token = link.state?.start();
  link.publish(events);
  return permit(grant);
}

function settle({ link, ticket, started, tag, token }: Grant, report: Report, error?: unknown, asked = NONE): void {
  const now = link.timeline.now();
  core.settle(link.enter(now), now, report, asked, ticket, started, tag);
  const judged = read(Slot.Judged);
  const events = link.leave();
  link.publish(
    link.state?.settle(judged, token, error, events) ?? events,
    error === undefined ? undefined : withError(error),
  );
  link.store();
}

/** Its methods are closures, so that they can be passed to `then`. It lives for as long as any of them does. */
function permit(grant: Grant): Permit {
  const life = { settled: false };
  dropped?.register(life, grant, life);
  const once = (report: Report, error?: unknown, asked?: number): void => {
    if (life.settled) return;
    life.settled = true;
    dropped?.unregister(life);
    settle(grant, report, error, asked);
  };
  return {
    success: () => once(Report.Success),
    failure: (error, options) => once(Report.Failure, error, askedWait(options?.retryAfter == null ? error : options)),
    ignore: () => once(Report.Ignored),
  };
}
