import type { Native } from "../core.js";
import compiled from "./libbreaker.wasm";
import { instantiate } from "./wasm.js";

export { carrier } from "./stack-carrier.js";

// workerd compiles no bytes at run time.
export const { core, buffer } = instantiate(compiled);
export const completeEngine = (): void => {};
export const native: Native | undefined = undefined;
/** A timer ends with the request that set it. */
export const SHARES_TIMER = false;
export const warn = (error: unknown): void => console.warn(error);
