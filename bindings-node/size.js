// Prints what Breaker and wrapFetch add to a browser's bundle, as a row for the performance table. Fails if it has grown.
import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const CEILING = 70_000;

const stdin = { contents: 'export { Breaker, wrapFetch } from "libbreaker"', resolveDir: "." };
const [bundle] = buildSync({ stdin, bundle: true, minify: true, format: "esm", write: false }).outputFiles;
const value = gzipSync(bundle.contents, { level: 9 }).length;
console.log(
  JSON.stringify([{ host: "Chromium", case: "Breaker and wrapFetch, bundled and gzipped", value, unit: "bytes" }]),
);
assert.ok(value <= CEILING, `the bundle has grown past ${CEILING} bytes`);
