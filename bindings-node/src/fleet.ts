import type { Native } from "./core.js";
import { takeMail } from "./link.js";
import { type Weak, weak } from "./memory.js";
import type { Table } from "./table.js";

let joined: Weak<Table>[] | undefined;

/** If the registry has a store, has the fleet's news heard, and its last counts sent when the program ends. */
export function joinFleet(native: Native, table: Table): void {
  if (table.inFleet || !native.watch(table.id, takeMail)) return;
  table.inFleet = true;
  if (!joined) process.on("exit", () => leaveAll(native));
  joined = [...(joined ?? []).filter((other) => other.deref()), weak(table)];
}

function leaveAll(native: Native): void {
  for (const table of joined?.flatMap((each) => each.deref() ?? []) ?? []) {
    table.refreshed();
    native.closeNow(table.id);
  }
}
