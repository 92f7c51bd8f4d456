import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { Breaker, ConfigError, TimeoutError } from "libbreaker";
import { assertCounts, assertHas, boom, deferred, hang, rig, settle, untilAborted } from "./helpers.js";

test("one call's timeout aborts no other call", async () => {
  const { breaker, advance } = rig({ timeout: 100 });
  const signals = [];
  const target = ({ signal }) => signals.push(signal) && hang();
  const first = breaker.tryExecute(target);
  await advance(60);
  breaker.tryExecute(target);
  await advance(40);
  const { status, error } = await first;
  assert.ok(status === "timed_out" && error instanceof TimeoutError);
  assert.deepEqual(
    signals.map((signal) => signal.reason),
    [error, undefined],
  );
});

test("timeouts on the real clock end in order of their deadlines", async () => {
  const breaker = new Breaker("real", { timeout: "365d" });
  const [longest, order] = [deferred(), []];
  const long = breaker.execute(() => longest.promise);
  await Promise.all(
    [400, 5, 200].map((timeout) => breaker.execute(hang, { timeout, fallback: () => order.push(timeout) })),
  );
  longest.resolve("not timed out");
  assert.equal(await long, "not timed out");
  assert.equal(order.indexOf(5), 0);
});

test("each of many timeouts ends at its own time, whichever calls end before", async () => {
  const { breaker, advance } = rig({ failureRate: "off", failingFor: "off" });
  let now = 0;
  const calls = Array.from({ length: 200 }, (_, i) => ({
    timeout: 1 + ((i * 37) % 101),
    finish: (i * 53) % 103,
    ...deferred(),
  }));
  const ends = calls.map(({ promise, timeout }) => breaker.tryExecute(() => promise, { timeout }).then(() => now));
  while (now < 110) {
    for (const call of calls) if (call.finish === now) call.resolve();
    await settle();
    now++;
    await advance(1);
  }
  assert.deepEqual(
    await Promise.all(ends),
    calls.map(({ timeout, finish }) => Math.min(timeout, finish)),
  );
});

test("a timeout and a late error give one failure and one fallback", async () => {
  const { breaker, advance } = rig({ timeout: 100 });
  const late = deferred();
  let fallbacks = 0;
  const call = breaker.execute(() => late.promise, { fallback: () => ++fallbacks });
  await advance(100);
  // The test runner fails on an unhandled rejection.
  late.reject(new Error("late"));
  await settle();
  assert.deepEqual([await call, fallbacks], [1, 1]);
  assertCounts(breaker, { failures: 1, timeouts: 1, fallbacks: 1, inFlight: 0 });
});

test("the context tells the time left, and success never aborts its signal", async () => {
  const { breaker, clock, advance } = rig();
  assert.equal(await breaker.execute(({ remaining }) => remaining), Infinity);
  const target = (context) => {
    clock.advance(30);
    return [context.remaining, context.signal];
  };
  const caller = new AbortController();
  const [remaining, signal] = await breaker.execute(target, { timeout: "1s", signal: caller.signal });
  await advance("1h");
  assert.deepEqual([remaining, signal.aborted], [970, false]);
});

test("a signal first read after the timeout is already aborted", async () => {
  const { breaker, advance } = rig({ timeout: 10 });
  let context;
  breaker.tryExecute((given) => {
    context = given;
    return hang();
  });
  await advance(20);
  assert.ok(context.signal.reason instanceof TimeoutError);
  assert.equal(context.remaining, 0);
});

test("a call's timeout of 0 has expired, and a bad one is refused", async () => {
  const { breaker } = rig();
  await assert.rejects(breaker.execute(assert.fail, { timeout: 0 }), TimeoutError);
  for (const timeout of [NaN, -1, "soon", "30", {}]) {
    await assert.rejects(breaker.execute(assert.fail, { timeout }), ConfigError);
  }
  await assert.rejects(breaker.execute(assert.fail, { signal: new AbortController() }), TypeError);
  await assert.rejects(breaker.execute(assert.fail, { command: 5 }), TypeError);
  await assert.rejects(breaker.execute(assert.fail, { timout: 5 }), { name: "ConfigError", message: /timout/ });
  assertCounts(breaker, { failures: 0, ignored: 0, rejected: 0, inFlight: 0 });
});

test("a sync target that ends late has timed out: its value stands, and its error gets retries and the fallback", () => {
  const { breaker, clock } = rig({ timeout: 10, retries: 1, fallback: (error) => error.message });
  assert.equal(
    breaker.executeSync(() => clock.advance(10) ?? "late"),
    "late",
  );
  assert.equal(
    breaker.executeSync(() => clock.advance(10) ?? boom()),
    "boom",
  );
  assertCounts(breaker, { timeouts: 3, successes: 0, retries: 1, fallbacks: 1 });
});

test("an async error that comes after the limit, but before the timer, is asked about and retried", async () => {
  const asked = [];
  const { breaker, clock } = rig({ timeout: 10, retries: 1, retryDelay: 0, retryIf: (error) => asked.push(error) });
  const { status, error, attempts } = await breaker.tryExecute(async () => clock.advance(10) ?? boom());
  assert.deepEqual([status, error.message, attempts, asked.length], ["failed", "boom", 2, 1]);
  assertCounts(breaker, { timeouts: 2 });
});

test("a client that is given the time left runs, and its error gets the retries and the fallback", async () => {
  const breaker = new Breaker("real", {
    timeout: 5,
    retries: 1,
    retryDelay: 0,
    retryBudget: "off",
    mode: "force_closed",
  });
  let reached = 0;
  const client = ({ remaining }) => {
    const signal = AbortSignal.timeout(remaining);
    reached++;
    return untilAborted({ signal });
  };
  for (let i = 0; i < 20; i++) assert.equal(await breaker.execute(client, { fallback: "cached" }), "cached");
  assert.equal(reached, 40);
});

test("a target that runs on keeps its slot until it ends, or for as long again", async () => {
  const { breaker, advance } = rig({ timeout: 100, maxConcurrent: 1 });
  const status = async () => (await breaker.tryExecute(() => 1)).status;
  const late = deferred();
  breaker.tryExecute(() => late.promise);
  await advance(100);
  assertCounts(breaker, { inFlight: 0 });
  assert.equal(await status(), "rejected");
  late.resolve();
  await settle();
  assert.equal(await status(), "ok");

  breaker.tryExecute(hang);
  await advance(100);
  await advance(99);
  assert.equal(await status(), "rejected");
  await advance(1);
  assert.equal(await status(), "ok");
});

test("a timeout that makes the caller cancel loses no slot", async () => {
  const { breaker, advance } = rig({ timeout: 100, maxConcurrent: 1, retries: 1 });
  const caller = new AbortController();
  const target = ({ signal }) => signal.addEventListener("abort", () => caller.abort()) ?? hang();
  const call = breaker.tryExecute(target, { signal: caller.signal });
  await advance(100);
  assert.equal((await call).status, "cancelled");
  await advance(100);
  assert.equal(await breaker.execute(() => "admitted"), "admitted");
});

test("a hung dependency opens the circuit under our timeout and under AbortSignal.timeout", async () => {
  const ours = new Breaker("ours", { consecutiveFailures: 2, timeout: 5 });
  const theirs = new Breaker("theirs", { consecutiveFailures: 2, timeout: "1min" });
  for (let i = 0; i < 2; i++) {
    assert.equal((await ours.tryExecute(hang)).status, "timed_out");
    assert.equal((await theirs.tryExecute(hang, { signal: AbortSignal.timeout(5) })).status, "cancelled");
  }
  assert.deepEqual([ours.state, theirs.state], ["open", "open"]);
});

test("a quick cancellation propagates unchanged and changes nothing", async () => {
  const { breaker } = rig({ consecutiveFailures: 1, retries: 3, fallback: "unused" });
  const caller = new AbortController();
  const call = breaker.execute(untilAborted, { signal: caller.signal });
  caller.abort("enough");
  await assert.rejects(call, (reason) => reason === "enough");
  assertHas(await breaker.tryExecute(assert.fail, { signal: caller.signal }), { status: "cancelled", attempts: 0 });
  assertCounts(breaker, { state: "closed", failures: 0, ignored: 1, retries: 0, inFlight: 0 });
});

test("a target that cancels its own caller is cancelled", async () => {
  const { breaker } = rig();
  const caller = new AbortController();
  const result = await breaker.tryExecute(() => caller.abort() ?? hang(), { signal: caller.signal });
  assert.equal(result.status, "cancelled");
  const other = new AbortController();
  const target = () => other.abort() ?? other.signal.throwIfAborted();
  assert.equal(breaker.tryExecuteSync(target, { signal: other.signal }).status, "cancelled");
  assertCounts(breaker, { failures: 0, ignored: 2 });
});

test("a long-lived signal gathers no listeners, however many calls share it", async () => {
  const { breaker, advance } = rig({ timeout: 10, retries: 1, maxConcurrent: 20, maxQueue: 100, failureRate: "off" });
  const { signal } = new AbortController();
  const calls = Array.from({ length: 60 }, (_, i) =>
    breaker.tryExecute([() => 1, boom, untilAborted][i % 3], { signal }),
  );
  assert.equal(getEventListeners(signal, "abort").length, 1);
  for (let i = 0; i < 30; i++) await advance(10);
  await Promise.all(calls);
  assert.equal(getEventListeners(signal, "abort").length, 0);
});

const probeEndings = {
  cancelled: (breaker) => {
    const caller = new AbortController();
    breaker.tryExecute(hang, { signal: caller.signal });
    caller.abort();
  },
  ignored: (breaker) => breaker.tryExecute(() => new Array(-1)),
  "refused further in": (breaker) => {
    const inner = new Breaker("inner", { mode: "force_open" });
    return breaker.tryExecute(() => inner.execute(assert.fail));
  },
  "in a classifier that throws": (breaker) => breaker.execute(() => "unjudgeable").catch(() => {}),
  never: (breaker) => void breaker.tryExecute(hang),
};
for (const [ending, probe] of Object.entries(probeEndings)) {
  test(`the circuit recovers after a probe that ends: ${ending}`, async () => {
    const { breaker, advance } = rig({ ignore: [RangeError], failIf: (value) => value === "unjudgeable" && boom() });
    breaker.trip();
    await advance("5s");
    await probe(breaker);
    await settle();
    await advance("5s");
    await breaker.execute(() => 1);
    assert.equal(breaker.state, "closed");
  });
}
