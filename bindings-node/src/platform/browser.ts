import type { Native } from "../core.js";
import { embedded } from "./embedded.js";
import { instantiate } from "./wasm.js";

export { carrier } from "./stack-carrier.js";

export const { core, buffer } = instantiate(embedded());
export const native: Native | undefined = undefined;
export const SHARES_TIMER = true;
export const warn = (error: unknown): void => console.warn(error);
