import { completeEngine, core } from "#platform";
import { Given, Slot } from "./bridge.js";
import { type ManualClock, timelineOf } from "./clock.js";
import { NONE } from "./core.js";
import { ConfigError } from "./errors.js";
import { check, type Encoded, give, split } from "./given.js";
import { isFunction } from "./hooks.js";
import { finalizer } from "./memory.js";
import { read } from "./numbers.js";
import type { Duration, Optional } from "./settings.js";
import type { Timeline } from "./timeline.js";
import type { Anything } from "./types.js";

export type LogGuardOptions = Optional<{
  /** Occurrences of one type that log before a quiet period. */
  maxCount: number;
  quietFor: Duration;
  /** The types to guard, by name or class. Others are counted and always log. */
  errorTypes: readonly (string | (abstract new (...args: never[]) => unknown))[];
  /** How many starts of quiet periods to remember for each type. */
  maxTimestamps: number;
  clock: ManualClock;
}>;

export interface ErrorHistory {
  /** Every occurrence. */
  count: number;
  suppressed: number;
  quiet: boolean;
  /** When the latest quiet periods began, in Unix milliseconds. */
  triggered: number[];
}

const dropped = /* @__PURE__ */ finalizer<number>((id) => core.dropGuard(id));

function typeOf(error: Anything): string {
  if (typeof error === "string") return error;
  const names = [error?.name === "Error" ? undefined : error?.name, error?.constructor?.name];
  return names.find((name) => name && typeof name === "string") ?? typeof error;
}

/** Stops one type of error from flooding a log. It runs no timer. */
export class LogGuard {
  readonly #id: number;
  readonly #timeline: Timeline;

  constructor(options?: LogGuardOptions) {
    const [{ errorTypes, clock }, settings] = split(options, ["errorTypes", "clock"]);
    const types = errorTypes ?? [];
    if (!Array.isArray(types) || !types.every((type) => typeof type === "string" || isFunction(type))) {
      throw new ConfigError("errorTypes must be a list of names or classes");
    }
    this.#timeline = timelineOf(clock);
    const names: string[] = types.map((type) => (isFunction(type) ? type.name : type));
    completeEngine();
    give([...settings, ...names.map((name): Encoded[number] => [Given.Text, `${name}`])]);
    check(core.createGuard(settings.length, errorTypes ? names.length : NONE));
    this.#id = read(Slot.Value);
    dropped?.register(this, this.#id);
  }

  /** Counts an occurrence of an error, or of a type by name, and says whether to log it. */
  shouldLog(errorOrType: unknown): boolean {
    return this.check(errorOrType).log;
  }

  /** `shouldLog`, and how many of the type were suppressed since its last line. */
  check(errorOrType: unknown): { log: boolean; suppressed: number } {
    const suppressed = core.guardAdmit(this.#id, this.#timeline.now(), this.#timeline.unixNow(), typeOf(errorOrType));
    return { log: suppressed >= 0, suppressed: Math.max(suppressed, 0) };
  }

  /** What has been seen, by type. */
  snapshot(): Record<string, ErrorHistory> {
    return JSON.parse(core.guardSnapshot(this.#id, this.#timeline.now()));
  }
}
