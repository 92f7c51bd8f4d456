// Pauses are noticed only on the real clock. A slow machine adds pauses, which each test allows for.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Breaker } from "libbreaker";
import { CLIENTS, endlessBodies, guardedAt } from "./fetch-helpers.js";
import { assertCounts, assertHas, hang, inProcess, rig } from "./helpers.js";

const stall = (length) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, length);

test("timeouts that a stalled event loop explains are not counted", async () => {
  const breaker = new Breaker("stalled", { timeout: 200, consecutiveFailures: 1 });
  const calls = Array.from({ length: 25 }, () => breaker.execute(hang, { fallback: "cached" }));
  calls.push(breaker.tryExecute(hang, { timeout: "1min", signal: AbortSignal.timeout(200) }));
  calls.push(breaker.execute(async () => "late"));
  stall(400);
  assert.deepEqual((await Promise.all(calls)).at(0), "cached");
  assertCounts(breaker, { state: "closed", failures: 0, ignored: 27 });
});

test("nor are those of a hedged call's attempts", async () => {
  const breaker = new Breaker("hedged", { hedgeAfter: 1, consecutiveFailures: 1 });
  const caller = new AbortController();
  const began = performance.now();
  const hedged = new Promise((resolve) => breaker.on("hedge", resolve));
  const call = breaker.tryExecute(hang, { signal: caller.signal });
  await hedged;
  stall(200 + 3 * (performance.now() - began));
  caller.abort(new DOMException("too slow", "TimeoutError"));
  await call;
  assertCounts(breaker, { state: "closed", failures: 0, ignored: 2 });
});

test("nor are those of a process that was stopped", async () => {
  const main = async ({ Breaker }) => {
    const { spawn } = await import("node:child_process");
    const breaker = new Breaker("frozen", { timeout: 200, consecutiveFailures: 1 });
    const waker = spawn("sh", ["-c", `while sleep 1 && kill -CONT ${process.pid}; do :; done`], { stdio: "ignore" });
    const call = breaker.tryExecute(() => new Promise(() => {}));
    process.kill(process.pid, "SIGSTOP");
    waker.kill();
    return [(await call).status, breaker.state];
  };
  assert.deepEqual(await inProcess(main), ["timed_out", "closed"]);
});

for (const [name, { fetch }] of Object.entries(CLIENTS)) {
  test(`nor is the caller's timeout of a body that ${name} was reading`, async (t) => {
    const { address } = await endlessBodies(t);
    const { send, snapshot } = guardedAt(address, { fetch });
    const [caller, began] = [new AbortController(), performance.now()];
    const reading = (await send(address, { signal: caller.signal })).text();
    await sleep(1);
    stall(200 + 3 * (performance.now() - began));
    caller.abort(new DOMException("too slow", "TimeoutError"));
    await assert.rejects(reading);
    assertHas(snapshot(), { successes: 1, failures: 0 });
  });
}

test("the time for which the target itself blocks is no excuse", async () => {
  const breaker = new Breaker("blocking", { timeout: 200 });
  await breaker.execute(async () => stall(300));
  assertCounts(breaker, { timeouts: 1, ignored: 0 });
});

test("nor is a pause from before the attempt", async () => {
  const breaker = new Breaker("earlier", { timeout: "1min" });
  const earlier = breaker.execute(() => sleep(1));
  stall(300);
  await Promise.all([earlier, breaker.tryExecute(hang, { timeout: 1 })]);
  assertCounts(breaker, { timeouts: 1 });
});

test("a hang opens the circuit under steady lag", async () => {
  const breaker = new Breaker("lagging", { timeout: 100, consecutiveFailures: 2 });
  for (let calls = 0; calls < 4; calls++) await Promise.all([breaker.tryExecute(hang), stall(150)]);
  assertCounts(breaker, { state: "open", timeouts: 2, ignored: 2 });
});

test("a manual clock knows no pauses", async () => {
  const { breaker, advance } = rig({ timeout: 100 });
  breaker.tryExecute(hang);
  stall(150);
  await advance("1h");
  assertCounts(breaker, { timeouts: 1 });
});
