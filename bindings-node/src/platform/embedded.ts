import { essential, length, rest } from "wasm:packed";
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
  const whole = unpack(rest, length);
  for (let at = 0; at < length; at++) whole[at] = (whole[at] as number) | (partial[at] as number);
  replace(new WebAssembly.Module(whole));
  partial = undefined;
}
