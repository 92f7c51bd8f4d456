// An esbuild plugin that supplies the WebAssembly engine, as the modules wasm:glue and wasm:packed.
import { readFileSync } from "node:fs";
import { pack } from "./pack.js";
import { split } from "./split.js";

const GLUE = "target/wasm/glue";
const LINKED = "target/wasm/wasm32-unknown-unknown/wasm/libbreaker_wasm.wasm";

const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

export const wasm = readFileSync(`${GLUE}/libbreaker.wasm`);
const { essential, rest, holes, variables } = split(readFileSync(LINKED), wasm);
const packed = `export const length = ${wasm.length}, essential = "${pack(essential)}",
  restLength = ${rest.length}, rest = "${pack(rest)}", holes = ${JSON.stringify(holes)}, variables = ${variables};`;

const PASS_OTHER_TEXT = `if (offset !== len) {
  const bytes = cachedTextEncoder.encode(arg);
  offset = bytes.length;
  ptr = realloc(ptr, len, offset, 1) >>> 0;
  getUint8ArrayMemory0().set(bytes, ptr);
}`;

const generated = {
  glue() {
    const source = readFileSync(`${GLUE}/libbreaker_wasm.js`, "utf8");
    const functions = /^export function (\w+)(.*\{)$([\s\S]*?^\})/gm;
    // One object, with the names that napi gives. Each method first checks the stack: see bindings-wasm/src/stack.rs.
    const methods = [...source.matchAll(functions)]
      .filter(([, name]) => name !== "check_stack")
      .map(([, name, head, body]) => `${camel(name)}${head} wasm.check_stack(); ${body}`);
    const rest = source
      .replace(functions, "")
      // The default export is a loader that fetches.
      .replace(", __wbg_init as default", "")
      // Text is nearly always ASCII, which has a path of its own. For other text, the shortest way will do.
      .replace(/^ {4}if \(realloc === undefined\) \{[\s\S]*?^ {4}\}/m, "")
      .replace(/^if \(!\('encodeInto' in [\s\S]*?^\}/m, "")
      .replace(/^ {4}if \(offset !== len\) \{[\s\S]*?^ {4}\}/m, PASS_OTHER_TEXT);
    return `${rest}
      export const exported = { ${methods.join(",\n")} };
      export { __wbg_get_imports as imports, __wbg_finalize_init as use };`;
  },
  packed: () => packed,
};

export const wasmPlugin = {
  name: "wasm",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^wasm:/ }, ({ path }) => ({ path: path.slice("wasm:".length), namespace: "wasm" }));
    onLoad({ filter: /./, namespace: "wasm" }, ({ path }) => ({ contents: generated[path]() }));
  },
};
