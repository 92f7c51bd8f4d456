import type { Native } from "./core.js";
import { type Weak, weak } from "./memory.js";
import { catchUp, listedHandles, type RegistryHandle } from "./registry-handle.js";
import { wakeAll } from "./waiting.js";

let joined: Weak<RegistryHandle>[] | undefined;

/** If the registry has a store, follows what the fleet does, and sends the last counts when the program ends. */
export function joinFleet(native: Native, registry: RegistryHandle): void {
  if (registry.inFleet || !native.watch(registry.id, follower(native))) return;
  registry.inFleet = true;
  if (!joined) native.atExit(() => leaveAll(native));
  joined = [...(joined ?? []).filter((other) => other.deref()), weak(registry)];
}

/** Acts on what the fleet's thread has done. */
export function followFleet(native: Native): void {
  wakeAll();
  catchUp(listedHandles(native.listChanged()));
}

/** The addon keeps this closure for good, so it is made where it can capture no registry. */
const follower = (native: Native) => (): void => followFleet(native);

function leaveAll(native: Native): void {
  for (const registry of joined?.flatMap((each) => each.deref() ?? []) ?? []) {
    registry.refreshed();
    native.closeNow(registry.id);
  }
}
