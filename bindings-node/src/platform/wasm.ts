import { exported, initSync } from "wasm:glue";
import type { Core } from "../bridge.js";
import { BUFFER_LENGTH, type Engine } from "../core.js";

export function instantiate(module: WebAssembly.Module | Uint8Array): Engine {
  const { memory } = initSync({ module });
  const address = exported.bufferAddress();
  let numbers = new Float64Array();
  const buffer = (): Float64Array => {
    // A view is emptied when the memory grows.
    if (numbers.length === 0) numbers = new Float64Array(memory.buffer, address, BUFFER_LENGTH);
    return numbers;
  };
  return { core: exported as unknown as Core, buffer };
}
