// Hands options to the core, which checks them.

import { core } from "#platform";
import { DEEPEST_PATH, Given, Parse, Slot } from "./bridge.js";
import { NONE } from "./core.js";
import { ConfigError } from "./errors.js";
import { read } from "./numbers.js";

/** Keys and values, as the core takes them. */
export type Encoded = [kind: Given, text: string][];

export function check(refusal: string): void {
  if (refusal) throw new ConfigError(refusal);
}

export const isTable = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === "[object Object]";

function encode(value: unknown): Encoded[number] {
  const type = typeof value;
  if (value == null) return [Given.Null, ""];
  if (type === "number" || type === "bigint") return [Given.Number, `${value}`];
  if (type === "string" || type === "boolean") return [Given.Text, `${value}`];
  return [Given.Unsupported, Array.isArray(value) ? "a list" : type === "object" ? "an object" : `a ${type}`];
}

// These make lists, to be given all at once, since a getter could throw or use the core in the meantime.

const encodeOptions = (entries: [string, unknown][]): Encoded =>
  entries.flatMap(([key, value]): Encoded => [[Given.Key, key], encode(value)]);

export function encodeConfig(value: unknown, path: Encoded = []): Encoded {
  if (!isTable(value) || path.length === DEEPEST_PATH) return [...path, encode(value)];
  const entries = Object.entries(value);
  if (entries.length === 0) return [...path, encode(null)];
  return entries.flatMap(([key, inner]) => encodeConfig(inner, [...path, [Given.Key, key]]));
}

/** Gives how many there were, for the function that is to take them. */
export function give(encoded: Encoded): number {
  for (const [kind, text] of encoded) core.give(kind, text);
  return encoded.length;
}

/** Takes out the options called `names`, however they are spelt, and encodes the rest. */
export function split<Name extends string>(
  options: unknown,
  names: readonly Name[],
): [taken: { [Key in Name]?: unknown }, rest: Encoded] {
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

/** Milliseconds or a count, unless it was only a name that was checked. */
export function parse(what: Parse, key: string, value: unknown): number {
  core.give(...encode(value));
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
