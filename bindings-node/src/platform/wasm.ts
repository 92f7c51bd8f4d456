import * as glue from "wasm:glue";
import { type Core, Slot, unboxed } from "../core.js";

export interface Engine {
  core: Core;
  /** A result of the latest call into the core. */
  read(slot: Slot): number;
}

export function instantiate(module: WebAssembly.Module | Uint8Array): Engine {
  const { memory } = glue.initSync({ module });
  const view = (): Float64Array => new Float64Array(memory.buffer, glue.outAddress(), Slot.Length);
  let out = view();
  const read = (slot: Slot): number => {
    // A view is emptied when the memory grows.
    if (out.length === 0) out = view();
    return unboxed(out[slot] as number);
  };
  return { core: glue as unknown as Core, read };
}
