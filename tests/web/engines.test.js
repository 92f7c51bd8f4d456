// The package when it lacks one of its engines, or has an addon for musl.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { esbuild } from "./bundlers.js";

const NO_WASM = /built without its WebAssembly engine.*rustup target add wasm32-unknown-unknown/;

function installWithoutWasm() {
  const folder = mkdtempSync(join(tmpdir(), "libbreaker-addon-"));
  after(() => rmSync(folder, { recursive: true }));
  const home = join(folder, "node_modules/libbreaker");
  mkdirSync(home, { recursive: true });
  copyFileSync("package.json", join(home, "package.json"));
  execFileSync("node", ["bindings-node/build.js", "--without-wasm", "--package", home]);
  const program = 'import { Breaker } from "libbreaker"; console.log(new Breaker("api").executeSync(() => 42));';
  writeFileSync(join(folder, "use.mjs"), program);
  const run = (file = "use.mjs", LIBBREAKER_ENGINE = "") =>
    spawnSync("node", [file], { cwd: folder, env: { ...process.env, LIBBREAKER_ENGINE }, encoding: "utf8" });
  return { folder, run, addon: join(home, `bindings-node/lib/libbreaker.${process.platform}-${process.arch}`) };
}

test("the addon alone serves Node, and whatever needs WebAssembly is told why it cannot have it", async () => {
  const { folder, run } = installWithoutWasm();
  assert.equal(run().stdout, "42\n");
  assert.match(run("use.mjs", "wasm").stderr, NO_WASM);
  for (const conditions of [["module"], ["workerd"], ["edge-light"]]) {
    assert.match(run(await esbuild(folder, "use.mjs", { conditions })).stderr, NO_WASM);
  }
});

test("with neither engine, the error gives both causes", () => {
  const { run, addon } = installWithoutWasm();
  rmSync(`${addon}.node`);
  const message = run().stderr.match(/^Error: libbreaker's native addon did not load.*/m)[0];
  assert.ok(message.includes(`${addon}.node`), message);
  assert.match(message, NO_WASM);
});

test("the addon for musl is used when the usual one does not load", () => {
  const { run, addon } = installWithoutWasm();
  renameSync(`${addon}.node`, `${addon}-musl.node`);
  writeFileSync(`${addon}.node`, "built for another libc");
  assert.equal(run().stdout, "42\n");
});
