import { essential, holes, length, rest, restLength } from "wasm:packed";
import type { Engine } from "../core.js";
import { unpack } from "./unpack.js";
import { instantiate, replace } from "./wasm.js";

/** The module's bytes, for as long as they lack the rest. */
let partial: Uint8Array<ArrayBuffer> | undefined;

/** The engine, without the code that only `Registry` and `LogGuard` need. */
export function startEmbedded(): Engine {
  partial = unpack(essential, length);
  return instantiate(new WebAssembly.Module(partial));
}

/** Adds that code. A bundler drops it if nothing calls this. */
export function completeEngine(): void {
  if (!partial) return;
  const bodies = unpack(rest, restLength);
  let taken = 0;
  for (const [start, end] of holes) {
    partial.set(bodies.subarray(taken, taken + end - start), start);
    taken += end - start;
  }
  replace(new WebAssembly.Module(partial));
  partial = undefined;
}
