import { essential, length, rest } from "wasm:packed";
import inflate from "tiny-inflate";
import type { Engine } from "../core.js";
import { instantiate, replace } from "./wasm.js";

/** The module's bytes, for as long as they lack the rest. */
let partial: Uint8Array<ArrayBuffer> | undefined;

// Base64 of the plain module would gzip a third worse, and the platform's own inflation cannot be had synchronously.
function unpack(packed: string): Uint8Array<ArrayBuffer> {
  const deflated = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return inflate(deflated, new Uint8Array(length));
}

/** The engine, without the code that only `Registry` and `LogGuard` need. */
export function startEmbedded(): Engine {
  partial = unpack(essential);
  return instantiate(new WebAssembly.Module(partial));
}

/** Adds that code. A bundler drops it if nothing calls this. */
export function completeEngine(): void {
  if (!partial) return;
  const whole = unpack(rest);
  for (let at = 0; at < length; at++) whole[at] = (whole[at] as number) | (partial[at] as number);
  replace(new WebAssembly.Module(whole));
  partial = undefined;
}
