import { native } from "#platform";

/** Which build of the core is loaded. */
export const engine: "napi" | "wasm" = native ? "napi" : "wasm";
