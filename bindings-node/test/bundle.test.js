import assert from "node:assert/strict";
import { test } from "node:test";
import { buildSync } from "esbuild";

/** What a page gets that imports these names alone. */
async function bundled(names) {
  const stdin = { contents: `export { ${names} } from "libbreaker"`, resolveDir: "." };
  const [{ text }] = buildSync({ stdin, bundle: true, minify: true, format: "esm", write: false }).outputFiles;
  return import(`data:text/javascript,${encodeURIComponent(text)}`);
}

test("wrapFetch works without the part of the engine that Registry needs", async () => {
  const { wrapFetch } = await bundled("wrapFetch");
  const send = wrapFetch({ consecutiveFailures: 1, fetch: async () => new Response("", { status: 503 }) });
  assert.equal((await send("http://down.test/")).status, 503);
  await assert.rejects(send("http://down.test/"), { reason: "open" });
});

for (const [name, use] of [
  ["Registry", (Registry) => assert.match(new Registry({ maxBreakers: 5 }).get("b").summary(), /closed/)],
  ["LogGuard", (LogGuard) => assert.equal(new LogGuard().shouldLog("Type"), true)],
]) {
  test(`breakers and their calls carry on when the first ${name} completes the engine`, async () => {
    const lib = await bundled(`Breaker, ${name}`);
    // Enough of them that the memory has grown.
    const breakers = Array.from({ length: 5000 }, (_, n) => new lib.Breaker(`${n}`, { maxConcurrent: 1 }));
    breakers[0].trip("1h");
    await breakers[4999].execute(() => use(lib[name]));
    assert.deepEqual([breakers[0].state, breakers[4999].snapshot().successes], ["open", 1]);
  });
}
