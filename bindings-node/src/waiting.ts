// Ends the waits of calls that the core has woken.

import { buffer, core } from "#platform";
import { Slot } from "./bridge.js";
import { listed } from "./numbers.js";
import { soon } from "./overflow.js";

/** What ends each wait, by the number of its task. */
export const waiting = new Map<number, () => void>();

export function wakeAll(): void {
  for (const task of listed(core.listWoken())) waiting.get(task)?.();
}

/** Follows each visit. The waking is left to a microtask, where no stack overflow can lose part of the list. */
export function checkWoken(numbers = buffer()): void {
  if (numbers[Slot.Woken]) soon.then(wakeAll);
}
