import type { Carrier, Native } from "../core.js";
import compiled from "./libbreaker.wasm";
import { carrier as stackCarrier } from "./stack-carrier.js";
import { instantiate } from "./wasm.js";

// Only with `nodejs_compat`. An import would fail without it.
const hooks = globalThis.process?.getBuiltinModule?.("node:async_hooks");
const storage = hooks && new hooks.AsyncLocalStorage();
/** workerd's `disable` throws. */
export const carrier: Carrier = storage
  ? { run: storage.run.bind(storage), getStore: () => storage.getStore() }
  : stackCarrier;

// workerd compiles no bytes at run time.
export const { core, buffer } = instantiate(compiled);
export const completeEngine = (): void => {};
export const native: Native | undefined = undefined;
/** A timer ends with the request that set it. */
export const SHARES_TIMER = false;
export const warn = (error: unknown): void => console.warn(error);
