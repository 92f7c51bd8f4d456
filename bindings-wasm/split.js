// Splits the wasm module, so that a page which imports neither Registry nor LogGuard does not load their code and data.
import binaryen from "binaryen";
import { bodies, functionNames, segments } from "./binary.js";
import { reach } from "./reach.js";

/** The exports that only those two classes, and adapters that complete the engine first, call. */
const OPTIONAL =
  /guard|^grpc_|^(across_workers|create_registry|configure_registry|clear|list_breakers|bulkheads|prometheus)$/;

/** The bodies of the functions that neither the essential exports nor these slots of the function table lead to. */
function optionalCode(wasm, slots) {
  const module = binaryen.readBinary(wasm);
  module.setFeatures(binaryen.Features.All);
  const nameAt = (_, index) => binaryen.Function.getName(module.getFunctionByIndex(index));
  const names = () => Array.from({ length: module.getNumFunctions() }, nameAt);
  const all = names();
  for (const name of functionNames(wasm, "exports")) if (OPTIONAL.test(name)) module.removeExport(name);
  const table = binaryen.getElementSegmentInfo(module.getElementSegmentByIndex(0));
  module.removeElementSegment(table.name);
  // Slot 0 is the null pointer.
  for (const slot of slots) module.addFunctionExport(table.data[slot - 1], `slot ${slot}`);
  module.runPasses(["remove-unused-module-elements"]);
  const needed = new Set(names());
  // A body keeps its last byte, which ends it.
  return bodies(wasm).flatMap(({ start, end }, index) => (!start || needed.has(all[index]) ? [] : [[start, end - 1]]));
}

/** The runs of the constants, which end at `variables`, that are at none of these addresses. */
function optionalData(wasm, addresses, variables) {
  const runs = [];
  for (const { address, start, end } of segments(wasm)) {
    for (let at = start, place = address; at < end && place < variables; at++, place++) {
      if (addresses.has(place)) continue;
      if (runs.at(-1)?.[1] === at) runs.at(-1)[1]++;
      else runs.push([at, at + 1]);
    }
  }
  return runs;
}

/**
 * `linked` is the linker's module, and `wasm` the optimised one, which has the same addresses and function table.
 *
 * `essential` is a module by itself: all that is optional is zeros there, which is the instruction to trap, and which
 * takes almost no room once compressed. `holes` has the start and end of each piece, and `rest` what belongs in them.
 * The module's memory changes only from the address `variables` on.
 */
export function split(linked, wasm) {
  // Until wasm-bindgen has run, a name ends in a hash.
  const roots = functionNames(linked, "exports").filter((name) => !OPTIONAL.test(name.replace(/_[0-9a-f]{16}$/, "")));
  const { slots, addresses } = reach(linked, roots);
  const [constants] = segments(linked);
  const variables = constants.address + constants.end - constants.start;
  const holes = [...optionalCode(wasm, slots), ...optionalData(wasm, addresses, variables)];
  const essential = Uint8Array.from(wasm);
  for (const hole of holes) essential.fill(0, ...hole);
  return { essential, rest: Buffer.concat(holes.map((hole) => wasm.subarray(...hole))), holes, variables };
}
