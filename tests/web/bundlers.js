// Each bundler, as a function from a consumer's folder and an entry file to the path of the bundle within that folder.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";

let count = 0;

export async function esbuild(folder, entry, options) {
  const outfile = `out/${count++}.${{ esm: "mjs", cjs: "cjs" }[options?.format] ?? "js"}`;
  const { warnings } = await build({ absWorkingDir: folder, entryPoints: [entry], bundle: true, outfile, ...options });
  assert.deepEqual(warnings, []);
  return outfile;
}

export async function webpack(folder, entry, options) {
  const filename = `out/${count++}.${options?.target === "node" ? "cjs" : "js"}`;
  const compile = promisify(createRequire(join(folder, "package.json"))("webpack"));
  const config = { context: folder, entry: `./${entry}`, mode: "production", output: { path: folder, filename } };
  const stats = await compile({ ...config, optimization: { minimize: false }, performance: false, ...options });
  assert.ok(!stats.hasErrors() && !stats.hasWarnings(), stats.toString("errors-warnings"));
  return filename;
}
