import assert from "node:assert/strict";
import { after, test } from "node:test";
import { build } from "esbuild";
import { launch, open } from "./chromium.js";
import { EXPECTED, installConsumer } from "./consumer.js";

const { folder, url, run } = await installConsumer();
const browser = await launch();
after(() => browser.close());

test("Node, as an ES module and as CommonJS, with types", async () => {
  await run(
    "npx",
    "tsc",
    "--strict",
    "--module",
    "node16",
    "--target",
    "es2022",
    "--allowJs",
    "--outDir",
    "out",
    "esm.mts",
    "commonjs.cts",
  );
  assert.equal(await run("node", "out/esm.mjs", url), EXPECTED);
  assert.equal(await run("node", "out/commonjs.cjs", url), EXPECTED);
});

test("Node, on each engine", async () => {
  assert.equal(await run("node", "script.js", url), `napi: ${EXPECTED}`);
  assert.equal(await run("env", "LIBBREAKER_ENGINE=wasm", "node", "script.js", url), `wasm: ${EXPECTED}`);
});

test("a Vite build", async () => {
  await run("npx", "vite", "build", "--base", "./");
  const page = await open(browser, `${url}/static/dist/index.html`);
  assert.equal(await page.evaluate("seen"), EXPECTED);
});

test("a plain module script under a strict CSP, and a Web Worker", async () => {
  const page = await open(browser, `${url}/static/plain.html`);
  assert.equal(await page.evaluate(() => globalThis.seen), EXPECTED);
  const message = () =>
    new Promise((resolve, reject) => {
      const worker = new Worker("plain.js", { type: "module" });
      worker.onmessage = ({ data }) => resolve(data);
      worker.onerror = ({ message }) => reject(new Error(message));
    });
  assert.equal(await page.evaluate(message), EXPECTED);
});

test("workerd, bundled with the conditions that Wrangler uses", async () => {
  await build({
    absWorkingDir: folder,
    entryPoints: ["worker.js"],
    bundle: true,
    format: "esm",
    conditions: ["workerd", "worker", "browser"],
    loader: { ".wasm": "copy" },
    assetNames: "libbreaker",
    outdir: "out",
  });
  const lines = (await run("npx", "workerd", "test", "workerd.capnp", "main")).split("\n");
  assert.deepEqual(lines, [EXPECTED, "timed_out timed_out timed_out timed_out", "ok ok ok ok", "2 2", "1 1"]);
});
