// Writes the code in lib/ from src/ and the engines that Cargo has built. Run from the repository's root.
import { copyFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { relative, resolve } from "node:path";
import { parseArgs } from "node:util";
import { build } from "esbuild";
import { entries } from "./entries.js";

const { values: flags } = parseArgs({
  options: {
    "without-wasm": { type: "boolean" },
    built: { type: "string", default: "target/release" },
    package: { type: "string", default: "." },
  },
});
const LIB = resolve(flags.package, "bindings-node/lib");
const ADDON =
  { darwin: "liblibbreaker_node.dylib", win32: "libbreaker_node.dll" }[process.platform] ?? "liblibbreaker_node.so";

const NO_WASM =
  "This copy of libbreaker was built without its WebAssembly engine, because Rust had no such target. " +
  "Run `rustup target add wasm32-unknown-unknown`, and install libbreaker again.";
const refusal = `throw new Error(${JSON.stringify(NO_WASM)});\n`;
const refusingPlugin = {
  name: "no-wasm",
  setup({ onLoad }) {
    onLoad({ filter: /platform.embedded\.ts$/ }, () => ({
      contents: `export function startEmbedded() { ${refusal} }`,
    }));
  },
};
const { wasm, wasmPlugin = refusingPlugin } = flags["without-wasm"] ? {} : await import("../bindings-wasm/plugin.js");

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

await build({
  ...shared,
  ...forJsdom,
  outfile: `${LIB}/node.cjs`,
  platform: "node",
  plugins: [wasmPlugin, builtinPlugin],
});
copyFileSync(`${flags.built}/${ADDON}`, `${LIB}/libbreaker.${process.platform}-${process.arch}.node`);

// `import` leads to what `require` gives, so that a program has one set of classes and one default registry.
const names = Object.keys(createRequire(import.meta.url)(`${LIB}/node.cjs`)).join(", ");
writeFileSync(`${LIB}/node.js`, `export { ${names} } from "./node.cjs";\n`);

if (wasm) {
  writeFileSync(`${LIB}/libbreaker.wasm`, wasm);
  await Promise.all([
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
} else {
  for (const file of ["browser", "workerd", "edge-light"])
    writeFileSync(`${LIB}/${file}.js`, `${refusal}export let ${names};\n`);
}

// In a subpath, all that has state must come from the one main module.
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

// Jest's jsdom and a browser's bundler can both `require` under the same conditions, but only the bundler heeds the
// `browser` field of package.json, which turns this path into browser.js. esbuild applies it to relative paths alone.
writeFileSync(`${LIB}/required.cjs`, 'module.exports = require("./node.cjs");\n');
