import { core, read } from "#platform";
import { Breaker } from "./breaker.js";
import { Slot } from "./core.js";
import { type Home, Link, type Member, members } from "./link.js";
import { Listeners } from "./listeners.js";
import { finalizer, weak } from "./memory.js";
import type { Timeline } from "./timeline.js";
import type { FailureStorage } from "./types.js";

const dropped = finalizer<number>((id) => core.dropRegistry(id));

/** The breakers of a registry. It holds those that the core keeps, and leaves those it releases to whoever has them. */
export class Table implements Home {
  /** The registry that the core has just made. */
  readonly id = read(Slot.Value);
  readonly listeners = new Listeners();
  inFleet = false;
  private readonly byName = new Map<string, Member>();
  private readonly kept = new Map<number, Link>();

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
  links(all: boolean): Link[] {
    return JSON.parse(core.members(this.id, all)).flatMap((id: number) => members.get(id)?.link.deref() ?? []);
  }

  /** The breakers to show, once the core has had the counts of all. */
  refreshed(): Breaker[] {
    for (const link of this.links(true)) {
      link.consult(false);
      link.refresh();
    }
    return this.links(false).map((link) => link.owner as Breaker);
  }

  clear(): void {
    const links = this.links(true);
    core.clear(this.id);
    this.kept.clear();
    this.byName.clear();
    for (const link of links) {
      link.home = undefined;
      link.listen();
    }
  }

  private find(name: string): Link | undefined {
    const member = this.byName.get(name);
    if (!member) return undefined;
    const link = this.kept.get(member.id) ?? member.link.deref();
    // One that has been collected before its finalizer has run must not be found by the core either.
    if (link) core.touch(this.id, name);
    else core.dropBreaker(member.id, false);
    return link && this.keep(link);
  }

  private add(name: string, options: unknown): Link {
    const link = new Link(name, options, this);
    link.owner = new Breaker(name, undefined, link);
    const member = { id: link.id, name, link: weak(link), byName: this.byName };
    members.set(link.id, member);
    this.byName.set(name, member);
    return this.keep(link).open();
  }

  private keep(link: Link): Link {
    this.kept.set(link.id, link);
    this.release();
    return link;
  }

  private release(): void {
    if (!read(Slot.Released)) return;
    for (const id of JSON.parse(core.released())) {
      const link = this.kept.get(id);
      this.kept.delete(id);
      // The core knows nothing of calls on the lane, and so took this breaker for idle.
      if (link && link.admitted > link.succeeded) {
        link.refresh();
        this.find(link.name);
      }
    }
  }
}
