// Notices when this event loop could not run, by how late a regular check comes. The core decides what that excuses.

import { SHARES_TIMER } from "#platform";
import { PAUSE_CHECK } from "./bridge.js";
import { Room, reserveStack } from "./overflow.js";

// Taken now, so that fake timers which are installed later neither see the check nor move its clock.
const later = setTimeout;
const clock = performance;
const now = clock.now.bind(clock);
const usable = SHARES_TIMER && !("clock" in later);

/** Each is shorter than the one before it, so that the list stays short. */
let pauses: [from: number, to: number][] = [];
let watchers = 0;
/** When the next check should run. */
let due = Infinity;

function check(): void {
  const time = now();
  if (time > due) pauses = [...pauses.filter(([from, to]) => to - from > time - due), [due, time]];
  due = Infinity;
  if (watchers === 0) return;
  later(check, PAUSE_CHECK).unref?.();
  due = time + PAUSE_CHECK;
}

/** Keeps the check going until `unwatchPauses`. Gives the time to ask about, which is 0 if the timers are fake. */
export function watchPauses(): number {
  if (!usable || (setTimeout !== later && "clock" in setTimeout)) return 0;
  // A `setTimeout` that is cut short can keep Node alive for ever.
  if (due === Infinity) reserveStack(Room.Plenty);
  watchers++;
  if (due === Infinity) check();
  return now();
}

export function unwatchPauses(since: number): void {
  if (since) watchers--;
}

/** The longest pause, or part of one, since then. A check that is overdue counts, as a result often comes first. */
export const longestPause = (since: number): number =>
  pauses.reduce(
    (most, [from, to]) => Math.max(most, to - Math.max(from, since)),
    Math.max(0, now() - Math.max(due, since)),
  );
