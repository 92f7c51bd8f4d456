// A stack overflow can land in any of our frames, while a call holds a slot or the turn to deliver events.
// There is then no stack to give them back with, so the call is only noted, and is abandoned later.

import { warn } from "#platform";

export interface Interruptible {
  /** Gives back all that it holds. It may be called again, and may itself be interrupted. */
  abandon(cause: unknown): void;
}

const interrupted: Interruptible[] = [];
let lastCause: unknown;
let recovering = false;

export const soon = Promise.resolve();

/** Runs `action`, and has `work` abandoned if that throws. */
export function guard<Work extends Interruptible, T>(work: Work, action: (work: Work) => T): T {
  try {
    return action(work);
  } catch (error) {
    // No function of ours may be called here.
    interrupted[interrupted.length] = work;
    lastCause = error;
    soon.then(recoverAtLast);
    throw error;
  }
}

/** Abandons what was interrupted. It comes before each input, so that the very next call finds the slots free. */
export function recover(): void {
  if (interrupted.length === 0 || recovering) return;
  recovering = true;
  try {
    for (; interrupted[0]; interrupted.shift()) interrupted[0].abandon(lastCause);
    lastCause = undefined;
  } finally {
    recovering = false;
  }
}

/** A microtask has the whole stack, so what fails even here is given up, or it would fail every later call. */
function recoverAtLast(): void {
  try {
    recover();
  } catch (error) {
    interrupted.shift();
    soon.then(recoverAtLast);
    warn(error);
  }
}

/** Lengths of stack, in words. */
export const enum Room {
  /** For a few frames of code that has run before. */
  Little = 512,
  /** V8 wants 40 KB to compile a function, which it does at the first call. */
  Plenty = 8192,
}

const fillers: Record<number, unknown[]> = {};

/** Firefox checks the stack only in a function that makes a call which it cannot optimise away. */
const checkStack = (): unknown => Reflect.ownKeys(checkStack);

/** Overflows the stack now unless it has this much room, so that a step which cannot be repeated is not cut short. */
export function reserveStack(room: Room): void {
  // Firefox is far slower to pass an array that has holes.
  fillers[room] ??= Array(room).fill(0);
  Reflect.apply(checkStack, undefined, fillers[room]);
}

/** Throws if the stack's end is near enough to explain an error, whose class would differ between engines. */
export function checkOverflow(): void {
  reserveStack(Room.Plenty);
}

export function ignore(): void {}
