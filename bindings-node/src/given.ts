// Hands options to the core, which checks them.

import { core, read } from "#platform";
import { NONE, Parse, Slot } from "./core.js";
import { ConfigError } from "./errors.js";

/** `Draft::DEEPEST` in the core. */
const DEEPEST = 5;

export function check(refusal: string): void {
  if (refusal) throw new ConfigError(refusal);
}

export const isTable = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === "[object Object]";

function encode(value: unknown): string {
  if (value == null) return "0";
  if (typeof value === "number" || typeof value === "bigint") return `n${value}`;
  if (typeof value === "string" || typeof value === "boolean") return `t${value}`;
  return `u${Array.isArray(value) ? "a list" : typeof value === "object" ? "an object" : `a ${typeof value}`}`;
}

// These make lists, to be given all at once, since a getter could throw or use the core in the meantime.

export const encodeOptions = (entries: [string, unknown][]): string[] =>
  entries.flatMap(([key, value]) => [`k${key}`, encode(value)]);

export function encodeConfig(value: unknown, path: string[] = []): string[] {
  if (!isTable(value) || path.length === DEEPEST) return [...path, encode(value)];
  const entries = Object.entries(value);
  return entries.length ? entries.flatMap(([key, inner]) => encodeConfig(inner, [...path, `k${key}`])) : [...path, "0"];
}

export function give(texts: string[]): void {
  for (const text of texts) core.give(text);
}

/** Takes out the options called `names`, however they are spelt, and encodes the rest. */
export function split<Name extends string>(
  options: unknown,
  names: readonly Name[],
): [taken: { [Key in Name]?: unknown }, rest: string[]] {
  if (options != null && !isTable(options)) throw new ConfigError("options must be an object");
  const taken: { [Key in Name]?: unknown } = {};
  const rest = Object.entries(options ?? {}).filter(([key, value]) => {
    const plain = key.replace(/[_-]/g, "").toLowerCase();
    const name = names.find((known) => known.toLowerCase() === plain);
    if (!name) return true;
    if (name in taken) throw new ConfigError(`${key} is given twice; keep one`);
    taken[name] = value;
    return false;
  });
  return [taken, encodeOptions(rest)];
}

/** Milliseconds, unless it was only a name that was checked. */
export function parse(what: Parse, key: string, value: unknown): number {
  core.give(encode(value));
  check(core.parse(what, key));
  return read(Slot.Value);
}

/** A length of time. Plain milliseconds need no reading. */
export const span = (key: string, value: unknown, what = Parse.Span): number =>
  typeof value === "number" && value >= 0 && value < 2 ** 40 ? value : parse(what, key, value);

/** The `retryAfter` of an error. One that cannot be read asks for no wait, since it must not hide the failure. */
export function askedWait(error: unknown): number {
  try {
    const wait = (error as { retryAfter?: unknown } | null)?.retryAfter;
    return wait == null ? NONE : span("retryAfter", wait);
  } catch {
    return NONE;
  }
}
