import assert from "node:assert/strict";
import { test } from "node:test";
import { EXPECTED, installConsumer } from "./consumer.js";

const { url, run } = await installConsumer("bun@1.5.0", "deno@2.9.6");
// These two put their program in place with an install script.
await run("npm", "rebuild", "bun", "deno");

for (const engine of ["napi", "wasm"]) {
  const npx = (...args) => run("env", `LIBBREAKER_ENGINE=${engine}`, "npx", ...args);

  test(`Bun, ${engine}`, async () => assert.equal(await npx("bun", "script.js", url), `${engine}: ${EXPECTED}`));
  test(`Deno, ${engine}`, async () => {
    assert.equal(await npx("deno", "run", "--allow-all", "script.js", url), `${engine}: ${EXPECTED}`);
  });
}

test("Deno, allowed nothing but the network", async () => {
  assert.equal(await run("npx", "deno", "run", "--allow-net=127.0.0.1", "script.js", url), `wasm: ${EXPECTED}`);
});
