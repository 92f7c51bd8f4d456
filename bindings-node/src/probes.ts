// A call inside its own breaker's probe is part of that probe. This carries the probe's ticket to such calls.

import { carrier, core } from "#platform";
import { NONE } from "./core.js";
import type { Handle } from "./handle.js";
import { STATES } from "./words.js";

export interface Probe {
  /** Only while it runs. A context can last far longer, and must not keep the breaker alive. */
  handle: Handle | undefined;
  readonly ticket: number;
}

const running = new Map<Handle, Set<Probe>>();

/** The probes around the code that is running now. */
const around = (): Probe[] => (carrier.getStore() as Probe[] | undefined) ?? [];

export function startProbe(handle: Handle, ticket: number): Probe {
  const probe = { handle, ticket };
  running.set(handle, (running.get(handle) ?? new Set<Probe>()).add(probe));
  return probe;
}

export function endProbe(probe: Probe): void {
  const { handle } = probe;
  const probes = running.get(handle as Handle);
  if (probes?.delete(probe) && probes.size === 0) running.delete(handle as Handle);
  probe.handle = undefined;
  // Before Node 24, every promise in the process is slower while an AsyncLocalStorage is on.
  if (running.size === 0) carrier.disable?.();
}

/** Ends the probes of a circuit that has closed without them, since one that hangs would never end. */
export function endStaleProbes(handle: Handle): void {
  const probes = running.size > 0 && running.get(handle);
  if (probes && STATES[core.state(handle.id, handle.timeline.now())] === "closed") probes.forEach(endProbe);
}

/** Runs part of a target, inside its probe if it is one. */
export const within = <T>(probe: Probe | undefined, action: () => T): T =>
  probe?.handle ? carrier.run([probe, ...around().filter((outer) => outer.handle)], action) : action();

/** The ticket of this breaker's probe, if the code that is running now is inside one. */
export const probeAround = (handle: Handle): number =>
  (running.size > 0 ? around().find((probe) => probe.handle === handle)?.ticket : NONE) ?? NONE;
