// For workerd, and for the edge runtime of Vercel and Next.js.

import type { Carrier, Native } from "../core.js";
import compiled from "./libbreaker.wasm";
import { carrier as stackCarrier } from "./stack-carrier.js";
import { instantiate } from "./wasm.js";

// workerd has the module only with `nodejs_compat`, so an import could fail. Next.js has the class as a global.
const { AsyncLocalStorage } =
  globalThis.process?.getBuiltinModule?.("node:async_hooks") ??
  (globalThis as { AsyncLocalStorage?: new () => Carrier });
const storage: Carrier | undefined = AsyncLocalStorage && new AsyncLocalStorage();
/** workerd's `disable` throws. */
export const carrier: Carrier = storage
  ? { run: storage.run.bind(storage), getStore: () => storage.getStore() }
  : stackCarrier;

// Neither compiles bytes at run time.
export const { core, buffer } = instantiate(compiled);
export const completeEngine = (): void => {};
export const native: Native | undefined = undefined;
export const whyNoAddon = "";
/** A timer ends with the request that set it. */
export const SHARES_TIMER = false;
export const warn = (error: unknown): void => console.warn(error);
