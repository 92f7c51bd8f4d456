import { AsyncLocalStorage } from "node:async_hooks";
import type { Core } from "../bridge.js";
import { BUFFER_LENGTH, type Carrier, type Engine, type Native } from "../core.js";
import { noteError } from "../error-type.js";

function loadAddon(): Engine & { native: Native } {
  // Unlike `require`, this is left alone by bundlers, and gives each copy of this module an addon state of its own.
  const addon = { exports: {} as Core & Native & { attach(numbers: Float64Array): void } };
  process.dlopen(addon, `${__dirname}/libbreaker.${process.platform}-${process.arch}.node`);
  const numbers = new Float64Array(new ArrayBuffer(BUFFER_LENGTH * Float64Array.BYTES_PER_ELEMENT));
  addon.exports.attach(numbers);
  const pathOf = (path: string | URL): string =>
    typeof path === "string" ? path : require("node:url").fileURLToPath(path);
  return { core: addon.exports, native: { ...addon.exports, pathOf, noteError }, buffer: () => numbers };
}

const embedded = (): typeof import("./embedded.js") => require("./embedded.js");
const loadWasm = (): Engine => embedded().startEmbedded();

function wanted(): string | undefined {
  try {
    return process.env.LIBBREAKER_ENGINE?.trim().toLowerCase();
  } catch {
    // Deno, without permission to read the environment.
    return undefined;
  }
}

function load(engine: string | undefined): Engine & { native?: Native } {
  if (engine === "wasm") return loadWasm();
  if (engine === "napi") return loadAddon();
  if (engine) throw new Error(`LIBBREAKER_ENGINE must be napi or wasm, not "${engine}"`);
  try {
    return loadAddon();
  } catch {
    return loadWasm();
  }
}

export const { core, buffer, native } = load(wanted());
export const carrier: Carrier = new AsyncLocalStorage();
export const completeEngine = (): void => (native ? undefined : embedded().completeEngine());
export const SHARES_TIMER = true;

export function warn(error: unknown): void {
  try {
    process.emitWarning(error as Error);
  } catch {
    // It takes only text and errors of Node's own realm, which under Jest none are.
    process.emitWarning(String((error as Error | null)?.stack ?? "a listener, monitor or state threw no Error"));
  }
}
