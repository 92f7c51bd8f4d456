// Modules that build.js supplies.

/** wasm-bindgen's glue. */
declare module "wasm:glue" {
  export function initSync(given: { module: WebAssembly.Module | Uint8Array }): { memory: WebAssembly.Memory };
  export const exported: { bufferAddress(): number };
}

/** The module, deflated and in base64. */
declare module "wasm:packed" {
  export const packed: string;
  export const length: number;
}

declare module "*.wasm" {
  const compiled: WebAssembly.Module;
  export default compiled;
}

declare module "tiny-inflate" {
  export default function inflate(deflated: Uint8Array, into: Uint8Array): Uint8Array;
}
