import type { ManualClock } from "./clock.js";
import type { CircuitState, FailureStorage, Mode, Monitor } from "./types.js";

/** Milliseconds, or text with a unit: `"250ms"`, `"1.5s"`, `"2min"`, `"1h"`, `"1d"`. */
export type Duration = number | string;
/** `0.5` or `"50%"`. */
export type Share = number | string;
/** A whole number. */
export type Count = number | "off" | "default";

/** Every key may be left out, or be null or undefined, which mean the same. */
export type Optional<T> = { [Key in keyof T]?: T[Key] | null | undefined };

/** The options that are plain values. `"off"` switches one off, and `"default"` takes back what was given. */
export type Settings = Optional<{
  /** Open once calls have only failed for this long. */
  failingFor: Duration;
  /** Open at this share of failures in the window. */
  failureRate: Share;
  /** Open at this many failures in a row. */
  consecutiveFailures: Count;
  /** Open at this many failures in the window. */
  failureCount: Count;
  /** Open at this share of slow calls. Needs `slowCall`. */
  slowCallRate: Share;
  /** A call that lasts this long is slow. */
  slowCall: Duration;
  /** Calls that the window needs before a rate applies. */
  minCalls: Count;
  /** The window, as time. */
  window: Duration;
  /** The window, as the latest calls. */
  windowCalls: Count;
  /** How long the circuit stays open. */
  openFor: Duration;
  /** The open period doubles whenever probes fail, up to this. */
  openForMax: Duration;
  /** Lengthen each open period at random by up to this share. */
  openJitter: Share;
  /** The longest that the dependency may ask the circuit to stay open. */
  retryAfterMax: Duration;
  /** Probes that may run at once while half-open. */
  probes: Count;
  /** How long a silent probe keeps its place. */
  probeLease: Duration;
  /** Probe successes that close the circuit. */
  closeAfter: Count;
  /** Probe failures that reopen it. */
  reopenAfter: Count;
  /** After closing, admit a rising share of calls over this time. */
  rampUp: Duration;
  /** Calls that may run at once. */
  maxConcurrent: Count;
  /** Show a full bulkhead as an open circuit. */
  openAtCapacity: boolean | "default";
  /** Such as `"100/s"` or `"10/250ms"`. */
  rateLimit: string;
  /** Calls that the rate limit lets through at once. */
  burst: Count;
  /** Calls that may wait for a slot or for the rate limit. */
  maxQueue: Count;
  /** How long they may wait. */
  maxWait: Duration;
  /** Past this queue length, drop a rising share of newcomers. */
  shedAbove: Count;
  /** The name of one of the registry's shared bulkheads. */
  bulkhead: string;
  /** Time for one attempt. */
  timeout: Duration;
  /** Time for the whole call, with its waits and retries. */
  deadline: Duration;
  /** A call that its caller cancels after this long may count as a timeout. */
  abandonedAfter: Duration;
  /** Attempts after the first. */
  retries: Count;
  /** The first delay between attempts, which then doubles. */
  retryDelay: Duration;
  /** The longest delay between attempts. */
  retryDelayMax: Duration;
  /** The share of a delay that chance may take off. */
  retryJitter: Share;
  /** The share of a retry that each call earns. */
  retryBudget: Share;
  mode: Mode | "default";
  /** The share of a fleet that must be failing for all of it to open. */
  quorum: Share;
  /** How often counts go to the store, and a storage is read. */
  syncInterval: Duration;
  /** Keep a histogram of durations, by command, for `Registry.prometheus`. */
  histogram: boolean | "default";
  /** Fixes all randomness. */
  seed: number | bigint | "default";
  preset: "coldfusion" | "breaker_box" | "mjolnir" | "default";
}>;

// biome-ignore lint/suspicious/noExplicitAny: anything can be thrown or returned, and only the user knows what
export type Anything = any;

/** A value to return in place of an error, or a function that makes one. */
export type Fallback<F, Args extends unknown[] = []> = ((error: Anything, ...args: Args) => F) | F;

type ErrorType = abstract new (...args: never[]) => unknown;

/** The options that are functions or objects. */
export type Hooks<F = unknown> = { fallback?: Fallback<F> } & Optional<{
  /** Errors that say nothing about the dependency. They reach the caller with no count, retry or fallback. */
  ignore: readonly ErrorType[] | ((error: Anything) => boolean);
  /** Makes a returned value a failure. */
  failIf: (value: Anything) => boolean;
  /** Narrows which failures and timeouts are retried. */
  retryIf: (error: Anything) => boolean;
  monitor: Monitor;
  clock: ManualClock;
  /** Decides in place of the circuit. */
  state: CircuitState;
  /** Keeps the failures of a `failureCount` breaker. */
  storage: FailureStorage;
}>;

export type BreakerOptions<F = unknown> = Settings & Hooks<F>;

export interface TryOptions {
  /** Time for one attempt of this call. 0 has already expired. */
  timeout?: Duration | null | undefined;
  /** Labels this kind of call in events and metrics, and picks its configured timeout. */
  command?: string | null | undefined;
  /** Cancels the call. */
  signal?: AbortSignal | null | undefined;
}

export interface CallOptions<F = unknown, Args extends unknown[] = []> extends TryOptions {
  /** Used after a failure, a timeout or a rejection. It counts by being present, even as `undefined`. */
  fallback?: Fallback<F, Args>;
}
