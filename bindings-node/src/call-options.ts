import { Parse } from "./bridge.js";
import { NONE } from "./core.js";
import { ConfigError } from "./errors.js";
import { parse, span } from "./given.js";
import { isFunction } from "./hooks.js";
import type { CallOptions } from "./options.js";
import { type CallRules, RULES } from "./rules.js";
import type { Anything } from "./types.js";

const KEYS = ["fallback", "timeout", "retries", "command", "signal"];

/** What the caller asked for, checked. */
export interface CheckedOptions {
  hasFallback: boolean;
  fallback: unknown;
  timeout: number;
  retries: number;
  command: string | undefined;
  signal: AbortSignal | undefined;
  rules: CallRules<unknown> | undefined;
}

export function checkOptions(options: CallOptions<unknown, Anything>): CheckedOptions {
  if (typeof options !== "object") throw new TypeError("call options must be an object, such as { fallback }");
  for (const key in options) {
    if (!KEYS.includes(key)) throw new ConfigError(`unknown call option "${key}"; a call takes ${KEYS.join(", ")}`);
  }
  const { fallback, timeout, retries, command, signal, [RULES]: rules } = options as Anything;
  if (command != null && typeof command !== "string") throw new TypeError("command must be a string");
  if (command != null) parse(Parse.Name, "command", command);
  if (signal != null && !isFunction(signal.addEventListener)) throw new TypeError("signal must be an AbortSignal");
  return {
    hasFallback: "fallback" in options,
    fallback,
    timeout: timeout == null ? NONE : span("timeout", timeout, Parse.Timeout),
    retries: retries == null ? NONE : parse(Parse.Retries, "retries", retries),
    command: command ?? undefined,
    signal: signal ?? undefined,
    rules,
  };
}

export const NO_OPTIONS = /* @__PURE__ */ checkOptions({});
