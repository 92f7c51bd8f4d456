// Splits the wasm module, so that a page which imports neither Registry nor LogGuard does not load their code.
import assert from "node:assert/strict";
import binaryen from "binaryen";

/** The exports that only those two classes, and adapters that complete the engine first, call. */
const OPTIONAL =
  /guard|^grpc_|^(across_workers|create_registry|configure_registry|clear|list_breakers|bulkheads|prometheus)$/;
/**
 * Rust functions that only those exports call, and whose closures are called through the module's table.
 * Any code might use the table, so such closures would otherwise all stay in the first part.
 */
const CLOSURE_MAKERS = /\b(take_draft|create_guard|prometheus|Shell>::configure)::(\{\{closure|h[0-9a-f]{16}$)/;
const CODE_SECTION = 10;

/** The positions, among the module's own functions, of those that the other exports can reach. */
function essentialFunctions(wasm, symbols) {
  const module = binaryen.readBinary(wasm);
  module.setFeatures(binaryen.Features.All);
  for (const { name } of WebAssembly.Module.exports(new WebAssembly.Module(wasm))) {
    if (OPTIONAL.test(name)) module.removeExport(name);
  }
  const [closures, makers] = [new Set(), new Map()];
  for (const [, index, symbol] of symbols.matchAll(/^(\d+):(.*)/gm)) {
    if (!CLOSURE_MAKERS.test(symbol)) continue;
    const found = module.getFunctionByIndex(Number(index));
    const { name } = binaryen.getFunctionInfo(found);
    if (symbol.includes("{{closure")) {
      closures.add(name);
      binaryen.Function.setBody(found, module.unreachable());
    } else makers.set(name, symbol);
  }
  const names = () =>
    Array.from({ length: module.getNumFunctions() }, (_, at) => binaryen.getFunctionInfo(module.getFunctionByIndex(at)))
      .filter((info) => !info.module)
      .map((info) => info.name);
  const all = names();
  module.runPasses(["remove-unused-module-elements"]);
  const reached = names().filter((name) => !closures.has(name));
  for (const name of reached) {
    assert.ok(!makers.has(name), `the first part now calls ${makers.get(name)}; take it out of CLOSURE_MAKERS`);
  }
  return new Set(reached.map((name) => all.indexOf(name)));
}

/** Where each function's body starts and ends. */
function bodies(wasm) {
  let at = 8;
  function number() {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      value |= (wasm[at] & 127) << shift;
      if (wasm[at++] < 128) return value;
    }
  }
  function skip() {
    const length = number();
    at += length;
    return [at - length, at];
  }
  while (wasm[at++] !== CODE_SECTION) skip();
  number();
  return Array.from({ length: number() }, skip);
}

/**
 * `essential` is a module by itself: the optional functions are zeros there, which is the instruction to trap, and
 * which takes almost no room once compressed. `holes` has the start and end of each, and `rest` what belongs in them.
 * `symbols` is wasm-opt's list of each function's index and name.
 */
export function split(wasm, symbols) {
  const needed = essentialFunctions(wasm, symbols);
  const holes = bodies(wasm)
    .filter((_, position) => !needed.has(position))
    .map(([start, end]) => [start, end - 1]);
  const essential = Uint8Array.from(wasm);
  for (const hole of holes) essential.fill(0, ...hole);
  return { essential, rest: Buffer.concat(holes.map((hole) => wasm.subarray(...hole))), holes };
}
