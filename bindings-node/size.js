// Prints what Breaker and wrapFetch add to a browser's bundle, as a row for the performance table.
// The goal is not met, so this fails only if the bundle has grown. Its argument is what `rustc --version` says.
import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const GOAL = 45_000;
// The same source is some hundreds of bytes larger or smaller with each version of Rust.
const CEILINGS = { 1.95: 67_300, 1.96: 67_000, "1.100": 67_700 };
const CEILING = CEILINGS[process.argv[2].match(/\d+\.\d+/)[0]] ?? 70_000;

const stdin = { contents: 'export { Breaker, wrapFetch } from "libbreaker"', resolveDir: "." };
const [bundle] = buildSync({ stdin, bundle: true, minify: true, format: "esm", write: false }).outputFiles;
const value = gzipSync(bundle.contents, { level: 9 }).length;
const row = { host: "Chromium", case: "Breaker and wrapFetch, bundled and gzipped", value, unit: "bytes" };
console.log(JSON.stringify([row]));
if (value > GOAL) console.error(`The bundle is ${value} bytes gzipped, which misses the goal of ${GOAL}.`);
assert.ok(value <= CEILING, `the bundle has grown past ${CEILING} bytes`);
