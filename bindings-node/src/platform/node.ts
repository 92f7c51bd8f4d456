import { AsyncLocalStorage } from "node:async_hooks";
import type { Core } from "../bridge.js";
import { BUFFER_LENGTH, type Carrier, type Engine, type Native, type Variables } from "../core.js";
import { noteError } from "../error-type.js";

const LEAVE_EXTERNAL =
  "If this program is bundled, leave libbreaker out of the bundle and install it beside it: " +
  '--external:libbreaker for esbuild, externals: { libbreaker: "node-commonjs libbreaker" } for webpack, ' +
  'or serverExternalPackages: ["libbreaker"] for Next.js.';

/** Follows an error that the addon would have avoided. */
export let whyNoAddon = ", which LIBBREAKER_ENGINE asks for";

/** A worker thread and a Jest test each have a `process.env` of their own, which native code does not see. */
function variables(): Variables {
  try {
    return Object.entries(process.env).map(([name, value]) => [name, String(value ?? "")]);
  } catch {
    // Deno, without permission to read the environment.
    return undefined;
  }
}

function loadAddon(): Engine & { native: Native } {
  // Unlike `require`, this is left alone by bundlers, and gives each copy of this module an addon state of its own.
  const addon = { exports: {} as Core & Native & { attach(numbers: Float64Array): void } };
  // A bundle that is an ES module has no `__dirname`.
  if (typeof __dirname !== "string") throw new Error("its folder is unknown");
  const file = `${__dirname}/libbreaker.${process.platform}-${process.arch}`;
  try {
    process.dlopen(addon, `${file}.node`);
  } catch (error) {
    // A release has a second build for Linux, which is for Alpine and the like. An addon loads only on its own libc.
    try {
      process.dlopen(addon, `${file}-musl.node`);
    } catch {
      throw error;
    }
  }
  const numbers = new Float64Array(new ArrayBuffer(BUFFER_LENGTH * Float64Array.BYTES_PER_ELEMENT));
  addon.exports.attach(numbers);
  const pathOf = (path: string | URL): string =>
    typeof path === "string" ? path : require("node:url").fileURLToPath(path);
  const atExit = (action: () => void): void => void process.on("exit", action);
  return {
    core: addon.exports,
    native: { ...addon.exports, pathOf, variables, atExit, noteError },
    buffer: () => numbers,
  };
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
  if (engine && engine !== "napi") throw new Error(`LIBBREAKER_ENGINE must be napi or wasm, not "${engine}"`);
  try {
    return loadAddon();
  } catch (cause) {
    const problem = `addon did not load (${(cause as Error).message}). ${LEAVE_EXTERNAL}`;
    if (engine) throw new Error(`LIBBREAKER_ENGINE is napi, but the native ${problem}`, { cause });
    whyNoAddon = `, because the ${problem}`;
    try {
      return loadWasm();
    } catch (second) {
      throw new Error(`libbreaker's native ${problem} WebAssembly failed too: ${(second as Error).message}`, { cause });
    }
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
