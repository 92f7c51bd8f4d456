import assert from "node:assert/strict";
import { test } from "node:test";
import { Breaker } from "libbreaker";
import { assertCounts, assertHas, boom, deferred, rig, settle } from "./helpers.js";

const NEVER_OPEN = { failureRate: "off", failingFor: "off" };

test("a cancelled waiter starves nobody, even when the slot was already its own", async () => {
  for (const order of ["cancel first", "free first"]) {
    const { breaker } = rig({ maxConcurrent: 1, maxQueue: 5 });
    const [holder, caller] = [breaker.start(), new AbortController()];
    const cancelled = breaker.tryExecute(assert.fail, { signal: caller.signal });
    const next = breaker.execute(() => "ran");
    if (order === "free first") holder.success();
    caller.abort();
    holder.success();
    assert.deepEqual([(await cancelled).status, await next], ["cancelled", "ran"]);
    assertCounts(breaker, { queued: 0, inFlight: 0 });
  }
});

test("a retry that has to queue is woken when a listener frees the slot", async () => {
  const { breaker, advance } = rig({ maxConcurrent: 1, maxQueue: 5, retries: 1, retryDelay: 10, retryJitter: 0 });
  const call = breaker.tryExecute(({ attempt }) => attempt > 1 || boom());
  const holder = breaker.start();
  await advance(10);
  breaker.on("rejected", () => holder.success());
  assert.throws(() => breaker.start(), { reason: "bulkhead" });
  assertHas(await call, { status: "ok", attempts: 2 });
});

test("start and the sync forms neither wait nor jump the queue", async () => {
  const { breaker } = rig({ maxConcurrent: 1, maxQueue: 5 });
  const [holder, waiter] = [breaker.start(), deferred()];
  const queued = breaker.execute(() => waiter.promise);
  holder.success();
  assert.throws(() => breaker.start(), { reason: "bulkhead" });
  assert.throws(() => breaker.executeSync(assert.fail), { reason: "bulkhead" });
  waiter.resolve();
  await queued;
});

test("work fed through a rate limit runs in order, at the rate", async () => {
  const { breaker, advance } = rig({ rateLimit: "10/s", burst: 1, maxQueue: 100 });
  const ran = [];
  let now = 0;
  for (let job = 0; job < 20; job++) breaker.execute(() => ran.push([job, now]));
  while (now < 2000) {
    now += 50;
    await advance(50);
  }
  assert.deepEqual(
    ran,
    Array.from({ length: 20 }, (_, job) => [job, job * 100]),
  );
});

test("a long queue drains on the real clock without deep recursion", async () => {
  const breaker = new Breaker("long", { maxConcurrent: 2, maxQueue: 20_000 });
  const order = [];
  await Promise.all(Array.from({ length: 20_000 }, (_, job) => breaker.execute(() => order.push(job))));
  assert.ok(order.every((job, index) => job === index));
});

test("backoff stays within its cap at any attempt", async () => {
  const options = { retries: 100, retryBudget: "100%", retryDelayMax: "1s", retryJitter: "0%", ...NEVER_OPEN };
  const { breaker, advance } = rig(options);
  for (let i = 0; i < 100; i++) await breaker.execute(() => 1);
  const call = breaker.tryExecute(boom);
  await settle();
  for (let i = 0; i < 100; i++) await advance("1s");
  assertCounts(breaker, { retries: 100 });
  assertHas(await call, { status: "failed", attempts: 101 });
});

test("1,000 failing calls make at most 1,210 attempts", async () => {
  const { breaker } = rig({ retries: 3, retryDelay: 0, ...NEVER_OPEN });
  let attempts = 0;
  for (let i = 0; i < 1000; i++) attempts += (await breaker.tryExecute(boom)).attempts;
  assert.ok(attempts > 1200 && attempts <= 1210, `${attempts}`);
});
