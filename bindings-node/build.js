// Writes lib/ from src/ and the two engines, which Cargo has built. Run from the repository's root.
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { posix, relative, resolve } from "node:path";
import { build } from "esbuild";
import { pack } from "../bindings-wasm/pack.js";
import { split } from "../bindings-wasm/split.js";

const LIB = "bindings-node/lib";
const GLUE = "target/wasm/glue";
const LINKED = "target/wasm/wasm32-unknown-unknown/wasm/libbreaker_wasm.wasm";
const ADDON =
  { darwin: "liblibbreaker_node.dylib", win32: "libbreaker_node.dll" }[process.platform] ?? "liblibbreaker_node.so";

const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

const wasm = readFileSync(`${GLUE}/libbreaker.wasm`);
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

const wasmPlugin = {
  name: "wasm",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^wasm:/ }, ({ path }) => ({ path: path.slice("wasm:".length), namespace: "wasm" }));
    onLoad({ filter: /./, namespace: "wasm" }, ({ path }) => ({ contents: generated[path]() }));
  },
};

// A user's bundle that is an ES module has no `require`, and Node before 20.16 has nothing else.
const builtinPlugin = {
  name: "builtin",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^node:/ }, ({ path, namespace }) =>
      namespace === "builtin" ? { path, external: true } : { path, namespace: "builtin" },
    );
    onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule?.("${path}") ?? require("${path}");`,
    }));
  },
};

// Next.js compiles a wasm file only if it is imported with this suffix.
const suffixPlugin = {
  name: "suffix",
  setup({ onResolve }) {
    onResolve({ filter: /\.wasm$/ }, ({ path }) => ({ path: `${path}?module`, external: true }));
  },
};

const HIDDEN_BY_JSDOM = ["ReadableStream", "Request", "TextDecoder", "TextEncoder"];
const forJsdom = {
  inject: ["bindings-node/src/platform/globals.ts"],
  define: Object.fromEntries(HIDDEN_BY_JSDOM.map((name) => [name, `__globals.${name}`])),
};
const shared = { entryPoints: ["bindings-node/src/index.ts"], bundle: true, target: "es2022", plugins: [wasmPlugin] };
const isolate = { ...shared, format: "esm", conditions: ["workerd"] };
await Promise.all([
  build({ ...shared, ...forJsdom, outfile: `${LIB}/node.cjs`, platform: "node", plugins: [wasmPlugin, builtinPlugin] }),
  // This folds the platform's constants, and so drops what only Node uses. A user's bundler could not.
  build({ ...shared, ...forJsdom, outfile: `${LIB}/browser.js`, format: "esm", minifySyntax: true }),
  build({ ...isolate, outfile: `${LIB}/workerd.js`, external: ["*.wasm"] }),
  build({
    ...isolate,
    outfile: `${LIB}/edge-light.js`,
    plugins: [wasmPlugin, suffixPlugin],
    // Next.js has these, but their functions only throw.
    define: { "globalThis.process": "undefined", "globalThis.setImmediate": "undefined" },
  }),
]);

// Each file in entries/ is a subpath such as libbreaker/axios. All that has state must come from the one main module.
const entries = readdirSync("bindings-node/src/entries").flatMap((file) => file.match(/^.+(?=\.ts$)/) ?? []);
const mainPlugin = {
  name: "main",
  setup({ onResolve }) {
    onResolve({ filter: /^\.|^#/ }, ({ path, resolveDir }) => {
      const file = relative("bindings-node/src", resolve(resolveDir, path));
      if (file === "index.js") return { path: "libbreaker", external: true };
      if (path[0] === "#" || !file.startsWith("entries")) return { errors: [{ text: "take this from __internal" }] };
    });
  },
};
const subpaths = {
  entryPoints: entries.map((name) => `bindings-node/src/entries/${name}.ts`),
  bundle: true,
  packages: "external",
  target: "es2022",
  plugins: [mainPlugin],
  outdir: LIB,
};
await Promise.all([
  build({ ...subpaths, format: "esm" }),
  build({ ...subpaths, platform: "node", outExtension: { ".js": ".cjs" } }),
]);
copyFileSync(`${GLUE}/libbreaker.wasm`, `${LIB}/libbreaker.wasm`);
copyFileSync(`target/release/${ADDON}`, `${LIB}/libbreaker.${process.platform}-${process.arch}.node`);

// `import` leads to what `require` gives, so that a program has one set of classes and one default registry.
const names = Object.keys(createRequire(import.meta.url)("./lib/node.cjs"));
writeFileSync(`${LIB}/node.js`, `export { ${names.join(", ")} } from "./node.cjs";\n`);

// Jest's jsdom and a browser's bundler can both `require` under the same conditions, but only the bundler heeds the
// `browser` field of package.json, which turns this path into browser.js. esbuild applies it to relative paths alone.
writeFileSync(`${LIB}/required.cjs`, 'module.exports = require("./node.cjs");\n');

// tsc declares every module. Those that the index and the entries lead to are the public API, and the rest go.
const declared = new Map();
function follow(file) {
  if (declared.has(file)) return;
  declared.set(file, readFileSync(`${LIB}/types/${file}`, "utf8"));
  for (const [, path] of declared.get(file).matchAll(/"(\.[\w./-]+)\.js"/g)) {
    follow(posix.join(file, "..", `${path}.d.ts`));
  }
}
follow("index.d.ts");
for (const name of entries) {
  follow(`entries/${name}.d.ts`);
  writeFileSync(`${LIB}/${name}.d.ts`, `export * from "./types/entries/${name}.js";\n`);
}
for (const file of readdirSync(`${LIB}/types`, { recursive: true })) {
  if (file.endsWith(".d.ts") && !declared.has(file.replaceAll("\\", "/"))) rmSync(`${LIB}/types/${file}`);
}
writeFileSync(`${LIB}/types/package.json`, '{ "type": "commonjs" }\n');
writeFileSync(`${LIB}/index.d.ts`, 'export * from "./types/index.js";\n');

const bare = (text) => text.replace(/^ *\/\*\*[\s\S]*?\*\/\n|^import .*\n/gm, "");
const listing = [...declared.keys()].sort().map((file) => `// ${file}\n${bare(declared.get(file))}`);
writeFileSync("target/npm-api.txt", listing.join("\n"));
