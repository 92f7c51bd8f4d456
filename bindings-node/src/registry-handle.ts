import { core } from "#platform";
import { Breaker } from "./breaker.js";
import { Input, Slot } from "./bridge.js";
import { type Entry, entries, Handle, type Parent } from "./handle.js";
import { Listeners } from "./listeners.js";
import { finalizer, weak, weigh } from "./memory.js";
import { listed, read } from "./numbers.js";
import { ADAPTER } from "./rules.js";
import { open, perform } from "./task.js";
import { systemTimeline, type Timeline } from "./timeline.js";
import type { Anything, FailureStorage } from "./types.js";

const dropped = finalizer<number>((id) => core.dropRegistry(id));

/** The breakers whose numbers the core has just listed, as far as they are alive. */
export const listedHandles = (length: number): Handle[] =>
  listed(length).flatMap((id) => entries.get(id)?.handle.deref() ?? []);

/** Follows a change that came from a new config or from the fleet. */
export function catchUp(handles: Handle[]): void {
  // No listener may find a lane that is out of date.
  for (const handle of handles) handle.update();
  for (const handle of handles) perform(handle, Input.Deliver);
}

/** A registry in the core. It holds the breakers that the core keeps, and only weakly those that it releases. */
export class RegistryHandle implements Parent {
  /** The registry that the core has just made. */
  readonly id = read(Slot.Value);
  readonly listeners = new Listeners();
  inFleet = false;
  private readonly byName = new Map<string, Entry>();
  private readonly kept = new Map<number, Handle>();

  constructor(
    readonly timeline: Timeline,
    readonly storageFor: (name: string) => FailureStorage | null | undefined,
  ) {
    dropped?.register(this, this.id);
  }

  get(name: string, options: unknown): Breaker {
    // The core sees half of a surrogate pair as U+FFFD, so two such names may be one.
    if (typeof name === "string") name = name.replace(/\p{Surrogate}/gu, "\ufffd");
    return (this.find(name) ?? this.add(name, options)).owner as Breaker;
  }

  /** Those to show, or all that are alive. */
  handles(all: boolean): Handle[] {
    return listedHandles(core.listBreakers(this.id, all));
  }

  /** The breakers to show, once the core has had the counts of all. */
  refreshed(): Breaker[] {
    for (const handle of this.handles(true)) perform(handle, Input.Read);
    return this.handles(false).map((handle) => handle.owner as Breaker);
  }

  clear(): void {
    const handles = this.handles(true);
    core.clear(this.id);
    this.kept.clear();
    this.byName.clear();
    for (const handle of handles) {
      handle.parent = undefined;
      if (this.inFleet) handle.clearedInFleet = true;
      handle.update();
    }
  }

  private find(name: string): Handle | undefined {
    const entry = this.byName.get(name);
    if (!entry) return undefined;
    const handle = this.kept.get(entry.id) ?? entry.handle.deref();
    // One that has been collected before its finalizer has run must not be found by the core either.
    if (handle) core.touch(this.id, name);
    else core.dropBreaker(entry.id, false);
    return handle && this.keep(handle);
  }

  private add(name: string, options: Anything): Handle {
    const handle = new Handle(name, options, this);
    handle.owner = new Breaker(name, undefined, handle);
    if (options?.[ADAPTER]) (handle.owner as Anything)[ADAPTER] = options;
    const entry = { id: handle.id, name, handle: weak(handle), byName: this.byName };
    entries.set(handle.id, entry);
    this.byName.set(name, entry);
    return open(this.keep(handle));
  }

  private keep(handle: Handle): Handle {
    this.kept.set(handle.id, handle);
    const count = read(Slot.Released);
    if (count) this.release(listed(count), handle);
    return handle;
  }

  /** Lets go of the breakers that made room for `newest`. */
  private release(ids: number[], newest: Handle): void {
    for (const id of ids) {
      const handle = this.kept.get(id);
      if (!handle) continue;
      if (handle === newest || handle.admitted || handle.succeeded) {
        // The core knew nothing of the calls on the lane, and so must choose again.
        if (handle !== newest) handle.update();
        core.touch(this.id, handle.name);
        for (const next of listed(read(Slot.Released))) ids.push(next);
      } else {
        this.kept.delete(id);
        weigh(handle);
      }
    }
  }
}

/** A registry that only makes and finds breakers, and so needs none of `Registry`'s code. */
export function privateRegistry(): RegistryHandle {
  core.createEmptyRegistry();
  return new RegistryHandle(systemTimeline, () => undefined);
}
