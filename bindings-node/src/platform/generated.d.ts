// Modules that build.js supplies.

/** wasm-bindgen's glue. */
declare module "wasm:glue" {
  /** What the module needs from JavaScript. */
  export function imports(): WebAssembly.Imports;
  /** Sends the calls of `exported` to this instance from now on. */
  export function use(instance: WebAssembly.Instance): void;
  export const exported: { bufferAddress(): number };
}

/** The two parts of the module that split.js makes, as `unpack` reads them. */
declare module "wasm:packed" {
  export const essential: string;
  export const length: number;
  export const rest: string;
  export const restLength: number;
  /** Where the rest belongs, piece by piece. */
  export const holes: [start: number, end: number][];
  /** The address at which the module's constants end. */
  export const variables: number;
}

declare module "*.wasm" {
  const compiled: WebAssembly.Module;
  export default compiled;
}
