import { exported, imports, use } from "wasm:glue";
import type { Core } from "../bridge.js";
import { BUFFER_LENGTH, type Engine } from "../core.js";

const PAGE = 65536;
let memory: WebAssembly.Memory;

const memoryOf = (instance: WebAssembly.Instance): WebAssembly.Memory => instance.exports.memory as WebAssembly.Memory;

export function instantiate(module: WebAssembly.Module): Engine {
  const instance = new WebAssembly.Instance(module, imports());
  use(instance);
  memory = memoryOf(instance);
  const address = exported.bufferAddress();
  let numbers = new Float64Array();
  const buffer = (): Float64Array => {
    // A view is emptied when the memory grows.
    if (numbers.length === 0) numbers = new Float64Array(memory.buffer, address, BUFFER_LENGTH);
    return numbers;
  };
  return { core: exported as unknown as Core, buffer };
}

/** Goes on with a module that has the same layout. Between calls, its state is its memory from `variables` on. */
export function replace(module: WebAssembly.Module, variables: number): void {
  const instance = new WebAssembly.Instance(module, imports());
  const [old, next] = [memory, memoryOf(instance)];
  next.grow((old.buffer.byteLength - next.buffer.byteLength) / PAGE);
  new Uint8Array(next.buffer).set(new Uint8Array(old.buffer, variables), variables);
  use(instance);
  memory = next;
  // This empties the views of it.
  old.grow(0);
}
