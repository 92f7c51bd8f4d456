// A call that begins while another's target is running, further up the stack, has no more time than that attempt.

import type { Context } from "./types.js";

export interface Nestable {
  /** That of the attempt which has yet to end. */
  readonly context: Context | undefined;
  readonly outer: Outer | undefined;
}

/** The attempt inside whose target a call began. */
export interface Outer {
  readonly call: Nestable;
  readonly context: Context;
}

let innermost: Nestable | undefined;

/** Runs the target of a call that has a limit for others to respect. */
export function enclose(call: Nestable, target: (context: Context) => unknown, context: Context): unknown {
  const before = innermost;
  innermost = call;
  try {
    return target(context);
  } finally {
    innermost = before;
  }
}

/** What encloses a call that begins now. */
export function enclosing(): Outer | undefined {
  if (!innermost) return undefined;
  return innermost.context ? { call: innermost, context: innermost.context } : innermost.outer;
}

/** This attempt, or else the nearest around it that has not ended. */
export function lasting(outer: Outer | undefined): Outer | undefined {
  while (outer && outer.call.context !== outer.context) outer = outer.call.outer;
  return outer;
}
