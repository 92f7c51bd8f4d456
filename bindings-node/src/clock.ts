import { ConfigError } from "./errors.js";
import { span } from "./given.js";
import type { Duration } from "./settings.js";
import { ManualTimeline, systemTimeline, type Timeline } from "./timeline.js";

/** A clock for tests. It starts at 0 and moves only when told to. */
export class ManualClock {
  /** @internal */
  readonly timeline = new ManualTimeline();

  /** Milliseconds since it was made. */
  now(): number {
    return this.timeline.now();
  }

  /** Moves the clock forward, and ends the timeouts, delays and waits that are then due. */
  advance(duration: Duration): void {
    this.timeline.advance(span("duration", duration));
  }
}

/** @internal */
export function timelineOf(clock: unknown): Timeline {
  if (clock == null) return systemTimeline;
  if (clock instanceof ManualClock) return clock.timeline;
  throw new ConfigError("clock must be a ManualClock");
}
