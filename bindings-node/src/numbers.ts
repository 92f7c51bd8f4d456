// Reads the numbers that the core has left.

import { buffer, core } from "#platform";

/**
 * A number in the buffer. V8 boxes each field that is given a number straight from a `Float64Array`,
 * so a whole one is first made an integer.
 */
export function read(index: number, numbers = buffer()): number {
  const value = numbers[index] as number;
  return (value | 0) === value ? value | 0 : value;
}

/** One that is known to be a small integer, such as an enum's member. */
export const small = (numbers: Float64Array, index: number): number => (numbers[index] as number) | 0;

/** The numbers that the core has just listed. */
export const listed = (length: number): number[] => Array.from({ length }, (_, index) => core.listed(index));
