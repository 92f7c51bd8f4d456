import { core, read } from "#platform";
import { timelineOf } from "./clock.js";
import { Control, NONE, REASONS, Slot, Text } from "./core.js";
import { CustomState } from "./custom-state.js";
import { CircuitOpenError, ConfigError, RejectedError } from "./errors.js";
import type { BreakerEvent } from "./events.js";
import { check, give } from "./given.js";
import { checkMethods, type Hooks, NO_HOOKS, readOptions } from "./hooks.js";
import { type Listeners, MONITORED, safely, tellMonitor } from "./listeners.js";
import { finalizer, type Weak } from "./memory.js";
import type { Anything } from "./options.js";
import { StorageWorker } from "./storage.js";
import { systemTimeline, type Timeline } from "./timeline.js";
import type { FailureStorage, Reason } from "./types.js";

/** What a breaker has from its registry. */
export interface Home {
  readonly id: number;
  readonly timeline: Timeline;
  readonly listeners: Listeners;
  storageFor(name: string): FailureStorage | null | undefined;
}

/** The call or permit that events are about. */
export interface Source {
  readonly command?: string | undefined;
  /** The error that belongs to an event of this kind, if there is one. */
  errorFor(kind: string): { error: unknown } | undefined;
}

/** Events as the core gives them. */
export type RawEvents = Anything[];

/** A registry's hold on a breaker, which keeps neither alive. */
export interface Member {
  id: number;
  name: string;
  link: Weak<Link>;
  byName: Map<string, Member>;
}

/** The breakers of all registries, by number. */
export const members = new Map<number, Member>();
/** The calls that wait, by number. */
export const waiters = new Map<number, { wake(): void }>();

const dropped = finalizer<number>((id) => {
  const member = members.get(id);
  if (member && member.byName.get(member.name) === member) member.byName.delete(member.name);
  members.delete(id);
  core.dropBreaker(id, true);
});

/** Events wait here while listeners run, so that those of a listener's own doing keep their order. */
let undelivered: [Link, BreakerEvent][] = [];

/**
 * A breaker in the core, with its fast lane and what only JavaScript can hold.
 *
 * A visit is `enter`, one call into the core, `leave`, and then `publish`. Whatever the core has left to `read` must
 * be read before `publish`, which runs user code.
 */
export class Link {
  readonly id: number;
  readonly timeline: Timeline;
  readonly state: CustomState | undefined;
  private readonly storage: StorageWorker | undefined;
  hooks: Hooks;
  listeners: Listeners | undefined = undefined;
  /** The public object, which a registry must find again. */
  owner: unknown = undefined;
  private shared = false;

  // The lane, as of the last visit, and what has been counted on it since. It is shut while `until` is negative.
  until = NONE;
  allowance = Infinity;
  generation = 0;
  firstTicket = 0;
  nextTicket = 0;
  successes = 0;
  admitted = 0;
  succeeded = 0;

  /** Leaves the core's answer to be read. `open` must follow. */
  constructor(
    readonly name: string,
    options: unknown,
    public home?: Home,
  ) {
    if (typeof name !== "string") throw new ConfigError("a name must be a string");
    const [hooks, fixed, settings] = readOptions(options, NO_HOOKS);
    const { clock, state, storage = state ? undefined : home?.storageFor(name) } = fixed;
    if (storage) checkMethods("storage", storage);
    this.hooks = hooks;
    this.timeline = home && !clock ? home.timeline : timelineOf(clock);
    this.state = state && new CustomState(this, state);
    this.storage = storage ? new StorageWorker(this, storage) : undefined;

    give(settings);
    const flags = (state ? 1 : 0) | (storage ? 2 : 0) | (this.timeline === systemTimeline ? 0 : 4);
    check(core.create(name, home?.id ?? NONE, flags, this.timeline.now(), Math.random() * 2 ** 53));
    this.id = read(Slot.Value);
    dropped?.register(this, this.id);
  }

  open(): this {
    if (this.hooks.monitor || this.home?.listeners.heard) this.listen();
    this.storage?.work();
    return this;
  }

  /** Hands in the lane's counts. */
  enter(now: number): number {
    if (this.admitted || this.succeeded) {
      core.absorb(this.id, now, this.generation, this.admitted, this.succeeded);
      this.handedIn();
    }
    return this.id;
  }

  handedIn(): void {
    this.nextTicket += this.admitted;
    this.successes += this.succeeded;
    this.admitted = this.succeeded = 0;
  }

  /** Before a reading or an admission, a custom state or storage has its say. Gives the time. */
  consult(admitting: boolean): number {
    this.storage?.work();
    this.state?.observe(admitting);
    return this.timeline.now();
  }

  /** Takes the lane and the events. */
  leave(): RawEvents | undefined {
    this.shared = read(Slot.Shared) > 0;
    this.until = read(Slot.LaneUntil);
    if (this.until >= 0) {
      this.generation = read(Slot.Generation);
      this.firstTicket = read(Slot.FirstTicket);
      this.nextTicket = read(Slot.NextTicket);
      this.successes = read(Slot.Successes);
      this.allowance = read(Slot.Allowance);
    }
    if (read(Slot.Mail)) mailWaits = true;
    return read(Slot.Events) ? JSON.parse(core.events(this.id)) : undefined;
  }

  publish(events: RawEvents | undefined, source?: Source): void {
    if (events) this.tell(events, source);
    if (mailWaits) takeMail();
  }

  /** After an outcome or a reset, which a storage must hear of. */
  store(): void {
    this.storage?.work();
  }

  /** A visit that only brings the core and the lane up to date. */
  refresh(): void {
    this.control(Control.State);
  }

  control(action: Control, period = NONE, source?: Source): number {
    const now = this.timeline.now();
    core.control(this.enter(now), now, action, period);
    const value = read(Slot.Value);
    this.publish(this.leave(), source);
    return value;
  }

  configure(options: unknown): void {
    const [hooks, fixed, settings] = readOptions(options, this.hooks);
    const [name] = Object.keys(fixed);
    if (name) throw new ConfigError(`${name} can be given only to a new breaker`);
    const now = this.timeline.now();
    give(settings);
    check(core.configure(this.enter(now), now));
    this.hooks = hooks;
    this.publish(this.leave());
    this.listen();
  }

  /** Tells the core which events anyone hears. */
  listen(): void {
    const heard =
      (this.listeners?.heard ?? 0) | (this.home?.listeners.heard ?? 0) | (this.hooks.monitor ? MONITORED : 0);
    const now = this.timeline.now();
    core.listen(this.enter(now), now, heard);
    this.publish(this.leave());
  }

  bulkhead(): string | null {
    return this.shared ? core.text(this.id, Text.Bulkhead, 0) : null;
  }

  /** The error for the rejection that the core has just made. */
  rejection(): RejectedError {
    const reason = REASONS[read(Slot.Reason)] as Reason;
    const retryAfter = read(Slot.RetryAfter);
    const message = core.text(this.id, Text.Rejection, 0);
    const summary = reason === "open" ? message : core.text(this.id, Text.RejectionSummary, 0);
    return this.rejected(message, reason, retryAfter < 0 ? null : retryAfter, summary);
  }

  private rejected(message: string, reason: Reason, retryAfter: number | null, summary: string): RejectedError {
    summary = this.state?.summary() ?? summary;
    // An outage makes one of these for every call, and a stack trace would cost several times all the rest.
    const limit = Error.stackTraceLimit;
    Reflect.set(Error, "stackTraceLimit", 0);
    const error =
      reason === "open"
        ? new CircuitOpenError(message, retryAfter, summary)
        : new RejectedError(message, reason, retryAfter, summary);
    Reflect.set(Error, "stackTraceLimit", limit);
    return error;
  }

  /** A fallback has answered in place of this error. */
  swallowed(error: unknown): void {
    safely(() => this.hooks.monitor?.logError?.(error));
  }

  private tell(events: RawEvents, source: Source | undefined): void {
    for (const event of events) this.complete(event, source);
    const delivering = undelivered.length > 0;
    for (const event of events) undelivered.push([this, event]);
    if (delivering) return;
    try {
      for (const [{ hooks, listeners, home }, event] of undelivered) {
        if (hooks.monitor) tellMonitor(hooks.monitor, event);
        listeners?.tell(event);
        home?.listeners.tell(event);
      }
    } finally {
      undelivered = [];
    }
  }

  /** Adds to an event what the core does not hold. */
  private complete(event: Anything, source: Source | undefined): void {
    const { kind } = event;
    event.breaker = this.name;
    if (kind === "opened" || kind === "half_opened" || kind === "closed") return;
    if (source?.command !== undefined) event.command = source.command;
    if (this.shared) event.bulkhead = this.bulkhead();
    const cause = source?.errorFor(kind);
    if (cause) event.error = cause.error;
    else if (kind === "store_error") event.error = new Error(event.message);
    if (kind !== "rejected") return;
    event.error ??= this.rejected(event.message, event.reason, event.retryAfter, event.summary);
    delete event.summary;
    delete event.message;
  }
}

let mailWaits = false;

/** Wakes the calls that have been given room, and passes on what a new config or the fleet has done. */
export function takeMail(): void {
  mailWaits = false;
  const changed: [Link, RawEvents][] = [];
  for (const [id, events] of JSON.parse(core.mail())) {
    const link = events && members.get(id)?.link.deref();
    if (link) changed.push([link, events]);
    else if (!events) waiters.get(id)?.wake();
  }
  // No listener may find a lane that is out of date.
  for (const [link] of changed) link.refresh();
  for (const [link, events] of changed) link.publish(events);
}

/** The source of events that all have this error. */
export const withError = (error: unknown): Source => ({ errorFor: () => ({ error }) });
