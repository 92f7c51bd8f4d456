// Runs beside the files that scripts/doc-examples makes of the recipes.
import assert from "node:assert/strict";
import { after, beforeEach, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Breaker, ManualClock } from "libbreaker";
import { model } from "./answers.mjs";
import { app } from "./app.mjs";
import { control } from "./backend.mjs";
import { sidecar } from "./ready.mjs";

let work;
app.get("/work", () => work());
const origin = await app.listen({ host: "127.0.0.1", port: 0 });
after(() => {
  app.server.closeAllConnections();
  return app.close();
});
beforeEach(() => {
  model.reset();
  model.configure({ timeout: "1min", mode: "default" });
});

const hang = () => new Promise(() => {});
const ask = (question, init) => fetch(`${origin}/answer?question=${question}`, init);

async function assertUnavailable(answer, seconds) {
  const response = await answer;
  const got = [response.status, response.headers.get("retry-after"), await response.text()];
  assert.deepEqual(got, [503, seconds, "Try again later"]);
}

async function until(holds) {
  while (!holds()) await sleep(5);
}

test("an open circuit gives the time left, rounded up", async () => {
  const breaker = new Breaker("stock", { clock: new ManualClock() });
  breaker.trip("29100ms");
  work = () => breaker.execute(hang);
  await assertUnavailable(fetch(`${origin}/work`), "30");
});

test("so does a rejection that is the cause of a client's error", async () => {
  const breaker = new Breaker("stock", { clock: new ManualClock() });
  breaker.trip("7s");
  work = () => breaker.execute(hang).catch((cause) => Promise.reject(new Error("14 UNAVAILABLE", { cause })));
  await assertUnavailable(fetch(`${origin}/work`), "7");
});

test("a full bulkhead, force_open and a timeout give 1 second", async () => {
  const full = new Breaker("stock", { maxConcurrent: 1 });
  const permit = full.start();
  for (const breaker of [full, new Breaker("stock", { mode: "force_open" }), new Breaker("stock", { timeout: 1 })]) {
    work = () => breaker.execute(hang);
    await assertUnavailable(fetch(`${origin}/work`), "1");
  }
  permit.ignore();
});

test("other errors keep their status", async () => {
  for (const statusCode of [undefined, 409]) {
    work = () => Promise.reject(Object.assign(new Error("ours"), { statusCode }));
    const response = await fetch(`${origin}/work`);
    assert.deepEqual([response.status, response.headers.get("retry-after")], [statusCode ?? 500, null]);
  }
});

test("a stream that ends is a success", async () => {
  const { successes } = model.snapshot();
  assert.equal(await (await ask("whole")).text(), "one two");
  assert.equal(await (await ask("empty")).text(), "");
  assert.equal(model.snapshot().successes, successes + 2);
});

test("a stream is refused, or times out, before its headers", async () => {
  model.configure({ timeout: 1 });
  await assertUnavailable(ask("hang"), "1");
  model.configure({ mode: "force_open" });
  await assertUnavailable(ask("whole"), "1");
});

test("a later error cuts the stream and is a failure", async () => {
  const { failures } = model.snapshot();
  const response = await ask("break");
  assert.equal(response.status, 200);
  control.emit("resume");
  await assert.rejects(response.text());
  assert.equal(model.snapshot().failures, failures + 1);
});

test("a client that leaves frees its slot and counts as nothing", async () => {
  const before = model.snapshot();
  const client = new AbortController();
  await ask("pause", { signal: client.signal });
  client.abort();
  await until(() => model.snapshot().ignored > before.ignored);
  const { inFlight, successes, failures } = model.snapshot();
  assert.deepEqual([inFlight, successes, failures], [0, before.successes, before.failures]);
});

test("an instance is unready while open, and ready again with no traffic", async () => {
  const status = async () => (await fetch(`${origin}/ready`)).status;
  assert.equal(await status(), 200);
  sidecar.trip("1h");
  assert.equal(await status(), 503);
  sidecar.trip("1ms");
  await until(() => sidecar.state === "half_open");
  assert.equal(await status(), 200);
});
