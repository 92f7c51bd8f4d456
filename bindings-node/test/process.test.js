import assert from "node:assert/strict";
import { once } from "node:events";
import { createRequire } from "node:module";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import * as lib from "libbreaker";
import { inProcess } from "./helpers.js";

const require = createRequire(import.meta.url);

test("the engine is the one asked for", async () => {
  assert.equal(lib.engine, process.env.LIBBREAKER_ENGINE || "napi");
  const env = { LIBBREAKER_ENGINE: "" };
  assert.equal(await inProcess(({ engine }) => engine, { env, flags: ["--no-addons"] }), "wasm");
  await assert.rejects(
    inProcess(() => 0, { env: { LIBBREAKER_ENGINE: "v8" } }),
    /LIBBREAKER_ENGINE/,
  );
});

test("import and require give the same classes and the same default registry", () => {
  assert.deepEqual({ ...require("libbreaker") }, { ...lib });
  assert.equal(require("libbreaker").circuitFor("one"), lib.circuitFor("one"));
});

test("the build keeps the names of classes and functions", () => {
  for (const [name, value] of Object.entries(lib)) if (typeof value === "function") assert.equal(value.name, name);
});

test("a pending call keeps the process alive, and nothing else does", async () => {
  const main = async ({ Breaker, LogGuard }) => {
    const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
    const breaker = new Breaker("exit", { timeout: "1h", maxConcurrent: 5, maxQueue: 5, retries: 1, retryDelay: 20 });
    await breaker.execute(() => 1);
    const { status, attempts } = await breaker.tryExecute(() => new Promise(() => {}), { timeout: 10 });
    const caller = new AbortController();
    const cancelled = breaker.tryExecute(() => new Promise(() => {}), { signal: caller.signal });
    caller.abort();
    await cancelled;
    breaker.trip("1h");
    const guard = new LogGuard({ maxCount: 1 });
    for (let i = 0; i < 3; i++) guard.shouldLog("Error");
    return [status, attempts, timers()];
  };
  assert.deepEqual(await inProcess(main), ["timed_out", 2, 0]);
});

test("whatever a listener throws becomes a warning", async () => {
  const main = async ({ Breaker }) => {
    const { runInNewContext } = await import("node:vm");
    const [breaker, messages] = [new Breaker("warnings"), []];
    process.on("warning", ({ message }) => messages.push(message.split("\n")[0]));
    for (const thrown of [new Error("ours"), runInNewContext("new Error('foreign')"), null]) {
      breaker.on("success", () => {
        throw thrown;
      });
    }
    breaker.executeSync(() => 1);
    await new Promise(setImmediate);
    return messages;
  };
  assert.deepEqual(await inProcess(main), ["ours", "Error: foreign", "a listener, monitor or state threw no Error"]);
});

test("workers may exit or be ended in mid-call", async () => {
  const script = `
    const { parentPort, workerData } = require("node:worker_threads");
    const { circuitFor } = require(workerData.library);
    const breaker = circuitFor("worker", { timeout: "1h", maxConcurrent: 2, maxQueue: 10 });
    breaker.on("success", () => {});
    for (let i = 0; i < 5; i++) breaker.execute(() => new Promise(() => {}));
    parentPort.postMessage(breaker.snapshot().queued);
    if (workerData.exit) process.exit();
    for (;;) breaker.tryExecuteSync(() => 1);`;
  const run = async (exit) => {
    const worker = new Worker(script, { eval: true, workerData: { library: require.resolve("libbreaker"), exit } });
    const exited = once(worker, "exit");
    assert.deepEqual(await once(worker, "message"), [3]);
    if (!exit) worker.terminate();
    await exited;
  };
  await Promise.all([true, false, true, false].map(run));
  assert.equal(await lib.circuitFor("worker").execute(() => "unharmed"), "unharmed");
});
