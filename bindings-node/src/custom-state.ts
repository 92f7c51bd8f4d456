import { core } from "#platform";
import { Judged } from "./core.js";
import { atOnce } from "./hooks.js";
import type { Link, RawEvents } from "./link.js";
import { safely } from "./listeners.js";
import type { CircuitState } from "./types.js";

/** Keeps the core and a user's state in step. A method that throws gives a warning, and counts as saying no. */
export class CustomState {
  /** The state may read its breaker, which must not ask it again. */
  private asking = false;

  constructor(
    private readonly link: Link,
    private readonly state: CircuitState,
  ) {}

  /** Leaves its events for the next `leave`, so that no listener comes between this and an admission. */
  observe(admitting: boolean): void {
    if (this.asking) return;
    const opened = !!this.ask((state) => atOnce(state.isOpened()));
    const refusing = opened && admitting && !!this.ask((state) => !atOnce(state.canPerformHealthCheck()));
    core.observe(this.link.id, this.link.timeline.now(), opened, refusing);
  }

  start(): unknown {
    return this.ask((state) => state.trackRequestStart());
  }

  /** Reports an outcome, and gives `events` with any change of state that follows in its place among them. */
  settle(judged: Judged, token: unknown, error: unknown, events: RawEvents = []): RawEvents {
    if (judged === Judged.Not) return events;
    this.ask((state) => {
      if (judged === Judged.Failure) return state.trackRequestFailure(token, error);
      if (judged === Judged.Ignored && state.trackRequestIgnored) return state.trackRequestIgnored(token);
      return state.trackRequestSuccess(token);
    });
    if (this.asking) return events;
    this.observe(false);
    const last = events.filter(({ kind }) => kind === "fallback" || kind === "completed");
    return [...events.filter((event) => !last.includes(event)), ...(this.link.leave() ?? []), ...last];
  }

  fallback(error: unknown): void {
    this.ask((state) => state.trackRequestFallback(error));
  }

  reset(): void {
    this.ask((state) => state.reset());
    this.observe(false);
  }

  summary(): string | undefined {
    return this.asking ? undefined : this.ask((state) => state.getSummary());
  }

  private ask<T>(question: (state: CircuitState) => T): T | undefined {
    const { asking } = this;
    this.asking = true;
    const answer = safely(() => question(this.state));
    this.asking = asking;
    return answer;
  }
}
