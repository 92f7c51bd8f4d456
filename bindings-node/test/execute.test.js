import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { test } from "node:test";
import { Breaker, BreakerError, CircuitOpenError, FailedResultError, RejectedError } from "libbreaker";
import { assertCounts, assertHas, boom, hang, rig, settle } from "./helpers.js";

test("values come back from sync targets, promises and thenables", async () => {
  const breaker = new Breaker("values");
  assert.equal(await breaker.execute(() => 1), 1);
  assert.equal(await breaker.execute(async () => 2), 2);
  // biome-ignore lint/suspicious/noThenProperty: a thenable is the case under test
  assert.equal(await breaker.execute(() => ({ then: (resolve) => resolve(3) })), 3);
  assert.equal(
    breaker.executeSync(({ attempt }) => attempt + 3),
    4,
  );
  assertCounts(breaker, { successes: 4, inFlight: 0 });
});

test("the caller gets the target's own error, with hidden call details", async () => {
  const { breaker, clock } = rig({ timeout: "2s" });
  const error = new Error("mine");
  const target = async () => {
    clock.advance(30);
    throw error;
  };
  await assert.rejects(breaker.execute(target, { command: "charge" }), (thrown) => thrown === error);
  const info = {
    breaker: "test",
    command: "charge",
    bulkhead: null,
    status: "failed",
    attempts: 1,
    elapsed: 30,
    timeout: 2000,
  };
  assert.deepEqual(error.breakerInfo, info);
  assert.deepEqual(Object.keys(error), []);
});

test("whatever is thrown arrives unchanged", async () => {
  const { breaker } = rig();
  const hostile = new Proxy({}, { get: boom, defineProperty: boom, getPrototypeOf: boom });
  for (const thrown of [undefined, null, 0, "text", Object.freeze(new Error()), hostile]) {
    const result = await breaker.tryExecute(() => Promise.reject(thrown));
    assert.ok(result.status === "failed" && result.error === thrown);
  }
  assertCounts(breaker, { failures: 6, inFlight: 0 });
});

test("a rejection says why and for how long", async () => {
  const { breaker, advance } = rig();
  breaker.trip("30s");
  await advance("10s");
  const { error, ...result } = await breaker.tryExecute(assert.fail);
  assert.deepEqual(result, { ok: false, status: "rejected", value: undefined, attempts: 0 });
  assert.ok([CircuitOpenError, RejectedError, BreakerError, Error].every((type) => error instanceof type));
  assertHas(error, { name: "CircuitOpenError", reason: "open", retryAfter: 20_000, summary: breaker.summary() });
  assert.match(error.message, /test/);
});

test("a fallback counts by being present", async () => {
  const { breaker } = rig({ fallback: "default" });
  for (const fallback of [false, 0, "", null, undefined]) {
    assert.equal(await breaker.execute(boom, { fallback }), fallback);
    assert.equal(breaker.executeSync(boom, { fallback }), fallback);
  }
  assert.equal(await breaker.execute(boom, {}), "default");
  assert.equal((await breaker.tryExecute(boom, { fallback: 1 })).status, "failed");
  assertCounts(breaker, { fallbacks: 11 });
});

test("a fallback is awaited, and its own error is not counted", async () => {
  const { breaker } = rig();
  assert.equal(await breaker.execute(boom, { fallback: async (error) => error.message }), "boom");
  await assert.rejects(breaker.execute(boom, { fallback: () => Promise.reject(new RangeError()) }), RangeError);
  assertCounts(breaker, { failures: 2, fallbacks: 2 });
});

test("wrap keeps this, the arguments and the name, and hands the arguments to the fallback", async () => {
  const { breaker } = rig();
  function divide(by) {
    return by ? this.total / by : boom();
  }
  const account = { total: 6, divide: breaker.wrap(divide, { fallback: (error, by) => `${error.message} ${by}` }) };
  assert.equal(await account.divide(2), 3);
  assert.equal(await account.divide(0), "boom 0");
  assertHas(account.divide, { name: "divide", length: 1 });
});

test("executeMethod calls a method, and does not count a missing one", async () => {
  const { breaker } = rig({ fallback: "unused" });
  assert.equal(await breaker.executeMethod([1, 2], "join", ["-"]), "1-2");
  await assert.rejects(breaker.executeMethod({}, "charge"), { name: "TypeError", message: /charge/ });
  await assert.rejects(breaker.execute(Promise.resolve()), TypeError);
  assert.throws(() => breaker.wrap("text"), TypeError);
  assertCounts(breaker, { successes: 1, failures: 0, ignored: 0, fallbacks: 0 });
});

test("a promise handed to a sync form is an ignored TypeError", async () => {
  const { breaker } = rig({ fallback: "unused", maxConcurrent: 1 });
  assert.throws(() => breaker.executeSync(async () => boom()), { name: "TypeError", message: /use execute\b/ });
  assert.throws(() => breaker.tryExecuteSync(async () => 1), { name: "TypeError", message: /use tryExecute\b/ });
  await settle();
  assertCounts(breaker, { ignored: 2, failures: 0, inFlight: 0 });
});

test("an ignored error gets no count, retry or fallback", async () => {
  for (const ignore of [[TypeError, RangeError], (error) => error.name === "RangeError"]) {
    const { breaker } = rig({ ignore, retries: 2, fallback: "unused" });
    const target = () => new Array(-1);
    await assert.rejects(breaker.execute(target), RangeError);
    assertHas(breaker.tryExecuteSync(target), { status: "failed", attempts: 1 });
    assertCounts(breaker, { ignored: 2, failures: 0 });
  }
});

test("a value that failIf matches is counted, and still delivered", async () => {
  const { breaker } = rig({ failIf: (status) => status >= 500, retries: 1, retryDelay: 0 });
  assert.equal(await breaker.execute(() => 503), 503);
  const error = await breaker.execute(() => 502, { fallback: (error) => error });
  assert.ok(error instanceof FailedResultError && error.value === 502);
  assertHas(await breaker.tryExecute(() => 500), { ok: false, status: "failed", value: 500, attempts: 2 });
  assertCounts(breaker, { failures: 6, successes: 0 });
});

test("a classifier's error goes to the caller, and the call is ignored", async () => {
  const broken = () => new Array(-1);
  for (const [hook, target] of [
    ["ignore", boom],
    ["failIf", () => 1],
    ["retryIf", boom],
  ]) {
    const { breaker } = rig({ [hook]: broken, retries: 1, fallback: "unused" });
    await assert.rejects(breaker.execute(target), RangeError);
    assert.throws(() => breaker.executeSync(target), RangeError);
    assertCounts(breaker, { ignored: 2, failures: 0, inFlight: 0 });
  }
});

test("retryIf narrows retries, and sync forms retry at once unless asked to wait", () => {
  const { breaker } = rig({ retries: 2, retryIf: (error) => error.message === "boom" });
  assert.equal(breaker.tryExecuteSync(boom).attempts, 3);
  assert.equal(breaker.tryExecuteSync(() => new Array(-1)).attempts, 1);
  const asksToWait = () => {
    throw Object.assign(new Error("boom"), { retryAfter: 10 });
  };
  assert.equal(breaker.tryExecuteSync(asksToWait).attempts, 1);
});

test("a malformed asked wait is no wait", async () => {
  const { breaker } = rig({ retries: 1, retryDelay: 0, retryBudget: "100%", failureRate: "off" });
  for (const retryAfter of [NaN, -1, "soon", {}, null]) {
    assert.equal((await breaker.tryExecute(() => Promise.reject({ retryAfter }))).attempts, 2);
  }
});

test("retries, queued calls and fallbacks run in their caller's async context", async () => {
  const { breaker, advance } = rig({ timeout: 50, retries: 1, retryDelay: 10, maxConcurrent: 1, maxQueue: 5 });
  const local = new AsyncLocalStorage();
  const seen = [];
  const note = (name) => seen.push(local.getStore() === name);
  const calls = ["a", "b"].map((name) =>
    local.run(name, () => breaker.execute(() => note(name) && hang(), { fallback: () => note(name) })),
  );
  for (let i = 0; i < 50; i++) await advance(10);
  await Promise.all(calls);
  assert.deepEqual(seen, Array(6).fill(true));
});

test("quick failures among slow successes refuse nothing by default", () => {
  const { breaker, clock } = rig();
  const due = new Map();
  for (let now = 0; now < 30_000; now += 2) {
    for (const settle of due.get(now) ?? []) settle();
    const permit = breaker.start();
    const [end, settle] = now % 20 === 0 ? [now + 2, () => permit.failure()] : [now + 400, () => permit.success()];
    due.set(end, [...(due.get(end) ?? []), settle]);
    clock.advance(2);
  }
  assertCounts(breaker, { rejected: 0, failures: 1500, state: "closed" });
});
