import { essential, holes, length, rest, restLength, variables } from "wasm:packed";
import type { Engine } from "../core.js";
import { unpack } from "./unpack.js";
import { instantiate, replace } from "./wasm.js";

/** The module's bytes, for as long as they lack the rest. */
let partial: Uint8Array<ArrayBuffer> | undefined;

/** The engine, without the code and data that only `Registry` and `LogGuard` need. */
export function startEmbedded(): Engine {
  partial = unpack(essential, length);
  return instantiate(new WebAssembly.Module(partial));
}

/**
 * Adds those. A bundler drops them if nothing calls this. It is the result of a pure call because webpack removes
 * such a call itself, and its minifier stops too soon to see that a plain function is unused.
 */
export const completeEngine = /* @__PURE__ */ completer(rest, holes);

function completer(packed: string, places: typeof holes): () => void {
  return () => {
    if (!partial) return;
    const pieces = unpack(packed, restLength);
    let taken = 0;
    for (const [start, end] of places) {
      partial.set(pieces.subarray(taken, taken + end - start), start);
      taken += end - start;
    }
    replace(new WebAssembly.Module(partial), variables);
    partial = undefined;
  };
}
