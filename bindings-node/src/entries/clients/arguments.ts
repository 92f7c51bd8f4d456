// Checks of what the public rules are given. The engines would turn a wrong type into a wrong answer.

import { __internal } from "../../index.js";

const { isTable } = __internal();

function refuse(name: string, kind: string, value: unknown): never {
  const given = typeof value === "number" || value == null ? value : `of type ${typeof value}`;
  throw new TypeError(`${name} must be ${kind}, not ${given}`);
}

export const text = (name: string, value: unknown): string =>
  typeof value === "string" ? value : refuse(name, "a string", value);

export const flag = (name: string, value: unknown): boolean =>
  typeof value === "boolean" ? value : refuse(name, "true or false", value);

/** A number that fits the engines' 32 bits. */
export const whole = (name: string, value: unknown): number =>
  typeof value === "number" && value === value >>> 0 ? value : refuse(name, "a whole number from 0", value);

/** A misspelt key would leave its default in place, and so could allow a retry that is not safe. */
export function only<T extends object>(keys: (keyof T & string)[], options: T): T {
  if (!isTable(options)) refuse("the options", `an object with ${keys.join(" or ")}`, options);
  const unknown = Object.keys(options).find((key) => !(keys as string[]).includes(key));
  if (unknown) throw new TypeError(`unknown option "${unknown}"; the options are ${keys.join(" and ")}`);
  return options;
}

/** The engines give `NaN` where no wait was asked. */
export const waitOrNull = (milliseconds: number): number | null => (Number.isNaN(milliseconds) ? null : milliseconds);
