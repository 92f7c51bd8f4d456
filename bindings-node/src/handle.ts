import { buffer, core } from "#platform";
import { Slot } from "./bridge.js";
import { timelineOf } from "./clock.js";
import { NONE } from "./core.js";
import { about, ConfigError } from "./errors.js";
import type { BreakerEvent } from "./events.js";
import { check, give } from "./given.js";
import { checkMethods, type Hooks, NO_HOOKS, readOptions } from "./hooks.js";
import { Lane } from "./lane.js";
import { LaneFlag } from "./lane-layout.js";
import type { InContext, Listeners } from "./listeners.js";
import { finalizer, type Weak } from "./memory.js";
import { read } from "./numbers.js";
import { Room, reserveStack } from "./overflow.js";
import { systemTimeline, type Timeline } from "./timeline.js";
import type { CircuitState, FailureStorage } from "./types.js";
import { checkWoken } from "./waiting.js";

/** What a breaker has from its registry. */
export interface Parent {
  readonly id: number;
  readonly timeline: Timeline;
  readonly listeners: Listeners;
  readonly inFleet: boolean;
  storageFor(name: string): FailureStorage | null | undefined;
}

/** A breaker's custom state or storage. Few have one, so it is kept apart. */
export interface Backing {
  readonly state: CircuitState | undefined;
  readonly storage: FailureStorage | null | undefined;
  /** A task is calling the state. */
  locked: boolean;
}

/** A registry's hold on a breaker, which keeps neither alive. */
export interface Entry {
  id: number;
  name: string;
  handle: Weak<Handle>;
  byName: Map<string, Entry>;
}

/** The breakers of all registries, by number. */
export const entries = new Map<number, Entry>();

const dropped = finalizer<number>((id) => {
  const entry = entries.get(id);
  if (entry && entry.byName.get(entry.name) === entry) entry.byName.delete(entry.name);
  entries.delete(id);
  core.dropBreaker(id, true);
});

/**
 * A breaker in the core, with its fast lane and what only JavaScript can hold.
 *
 * A visit is `enter`, one call into the core, and `leave`. The lane's counts must be zeroed straight after that call,
 * with no other between, or a stack overflow could have them handed in twice.
 */
export class Handle extends Lane {
  readonly id: number;
  readonly timeline: Timeline;
  readonly backing: Backing | undefined;
  hooks: Hooks;
  listeners: Listeners | undefined = undefined;
  /** The public object, which a registry must find again. */
  owner: unknown = undefined;
  /** The failure that opened the circuit. */
  opener: ErrorOptions | undefined = undefined;
  /** Its registry has forgotten it, but it is still in that registry's fleet. */
  declare clearedInFleet?: boolean;

  /** Leaves the breakers that `parent` has released to be read. */
  constructor(
    readonly name: string,
    options: unknown,
    public parent?: Parent,
  ) {
    super();
    if (typeof name !== "string") throw new ConfigError("a name must be a string");
    try {
      const [hooks, fixed, settings] = readOptions(options, NO_HOOKS);
      const { clock, state, storage = state ? undefined : parent?.storageFor(name) } = fixed;
      if (storage) checkMethods("storage", storage);
      this.hooks = hooks;
      this.timeline = parent && !clock ? parent.timeline : timelineOf(clock);
      this.backing = state || storage ? { state, storage, locked: false } : undefined;

      const [now, seed, manual] = [this.timeline.now(), Math.random() * 2 ** 53, this.timeline !== systemTimeline];
      check(core.create(name, give(settings), parent?.id ?? NONE, !!state, !!storage, manual, now, seed));
    } catch (error) {
      throw about(name, error);
    }
    this.id = read(Slot.Value);
    dropped?.register(this, this.id);
    this.leave();
  }

  enter(now: number): Float64Array {
    const numbers = buffer();
    this.writeTally(numbers);
    numbers[Slot.Breaker] = this.id;
    numbers[Slot.Now] = now;
    return numbers;
  }

  leave(): void {
    const numbers = buffer();
    checkWoken(numbers);
    this.readTerms(numbers);
  }

  /** Follows a success that the lane has counted. */
  counted(duration: number, inContext?: InContext): void {
    const heard = this.flags & LaneFlag.Heard;
    // The core must not take a breaker for busier than it is, or a registry would never let go of it.
    if (this.succeeded > this.admitted) this.update();
    if (heard) this.tell({ kind: "success", duration, breaker: this.name }, inContext);
  }

  tell(event: BreakerEvent, inContext?: InContext): void {
    if (inContext) {
      inContext(this.tell.bind(this, event, undefined));
    } else {
      this.listeners?.tell(event);
      this.parent?.listeners.tell(event);
    }
  }

  /** A visit that brings the lane up to date, and tells the core who listens. It runs no user code. */
  update(): void {
    this.enter(this.timeline.now());
    core.update((this.listeners?.heard ?? 0) | (this.parent?.listeners.heard ?? 0), !!this.hooks.monitor);
    this.admitted = this.succeeded = 0;
    this.durations = undefined;
    this.leave();
  }

  /** Leaves its events to be delivered. */
  configure(options: unknown): void {
    const [hooks, fixed, settings] = readOptions(options, this.hooks);
    const [name] = Object.keys(fixed);
    if (name) throw new ConfigError(`${name} can be given only to a new breaker`);
    reserveStack(Room.Plenty);
    this.update();
    check(core.configure(this.id, this.timeline.now(), give(settings)));
    this.hooks = hooks;
    this.update();
  }
}
