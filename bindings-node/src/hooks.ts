// The options that are functions or objects, which stay on this side of the boundary.

import { ConfigError } from "./errors.js";
import { type Encoded, split } from "./given.js";
import { ADAPTER } from "./rules.js";
import type { Anything, CircuitState, FailureStorage, Monitor } from "./types.js";

export interface Hooks {
  hasFallback: boolean;
  fallback: unknown;
  /** It has one that did not come from an adapter's options. */
  hasOwnFallback: boolean;
  ignore: ((error: unknown) => unknown) | undefined;
  failIf: ((value: unknown) => unknown) | undefined;
  retryIf: ((error: unknown) => unknown) | undefined;
  monitor: Monitor | undefined;
}

export const NO_HOOKS: Hooks = {
  hasFallback: false,
  fallback: undefined,
  hasOwnFallback: false,
  ignore: undefined,
  failIf: undefined,
  retryIf: undefined,
  monitor: undefined,
};

/** What only a new breaker may be given. */
export interface Fixed {
  clock?: unknown;
  state?: CircuitState;
  storage?: FailureStorage;
}

const NAMES = ["fallback", "ignore", "failIf", "retryIf", "monitor", "clock", "state", "storage"] as const;

const METHODS = {
  state:
    "isClosed isOpened canPerformHealthCheck getSummary reset trackRequestStart trackRequestSuccess trackRequestFailure trackRequestFallback",
  storage: "fail clear allSince lastFailureTime",
};

export const isFunction = (value: unknown): value is (...args: Anything[]) => unknown => typeof value === "function";

export const isThenable = (value: Anything): value is PromiseLike<unknown> => isFunction(value?.then);

export function checkMethods(name: keyof typeof METHODS, object: Anything): void {
  const missing = METHODS[name].split(" ").find((method) => !isFunction(object[method]));
  if (missing) throw new ConfigError(`${name} needs a method ${missing}()`);
}

/** Sorts `options` into `hooks` with the new ones in place, what is fixed, and what the core is to read. */
export function readOptions(options: unknown, hooks: Hooks): [Hooks, Fixed, Encoded] {
  const [taken, rest] = split(options, NAMES);
  const fixed: Record<string, unknown> = {};
  for (const [name, value] of Object.entries<Anything>(taken)) {
    if (name === "fallback") {
      hooks = { ...hooks, hasFallback: true, fallback: value, hasOwnFallback: !(options as Anything)[ADAPTER] };
    } else if (value == null) {
      // Not given.
    } else if (name in hooks) {
      hooks = { ...hooks, [name]: ["default", "off", false].includes(value) ? undefined : readHook(name, value) };
    } else {
      if (name === "state" || name === "storage") checkMethods(name, value);
      fixed[name] = value;
    }
  }
  return [hooks, fixed, rest];
}

function readHook(name: string, value: Anything): unknown {
  if (name === "monitor" ? typeof value === "object" : isFunction(value)) {
    // A lone error type would be taken for a predicate that matches every error.
    return name === "ignore" && (value === Error || value.prototype instanceof Error) ? readHook(name, [value]) : value;
  }
  if (name === "ignore" && Array.isArray(value) && value.every((type) => type?.prototype)) {
    const types = [...value];
    return (error: unknown) => types.some((type) => error instanceof type);
  }
  const kind = name === "monitor" ? "an object" : `a function${name === "ignore" ? " or a list of error types" : ""}`;
  throw new ConfigError(`${name} must be ${kind}`);
}

/** Whether `test` holds for an error or, if that is an `AggregateError`, for all of its members. */
export function matches(test: (error: unknown) => unknown, error: unknown, around: unknown[] = []): boolean {
  if (atOnce(test(error))) return true;
  const members = around.includes(error) ? [] : membersOf(error);
  return members.length > 0 && members.every((member) => matches(test, member, [...around, error]));
}

function membersOf(error: Anything): unknown[] {
  try {
    // The name finds those of another realm, as Node's own are under Jest.
    return error instanceof AggregateError || error?.name === "AggregateError" ? [...error.errors] : [];
  } catch {
    return [];
  }
}

/** The answer of a classifier or a custom state. A promise would count as yes, whatever came of it. */
export function atOnce(answer: unknown): boolean {
  if (!isThenable(answer)) return !!answer;
  answer.then(undefined, () => {});
  throw new TypeError("a classifier or a custom state must answer at once, not with a promise");
}
