// What the scenarios cannot show of hedged calls.
import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { Breaker, TimeoutError } from "libbreaker";
import { assertCounts, assertHas, deferred, hang, inProcess, record, rig, settle } from "./helpers.js";

/** A target whose attempts the test ends by hand. */
function scripted() {
  const attempts = [];
  const target = (context) => {
    attempts.push({ context, ...deferred() });
    return attempts.at(-1).promise;
  };
  return { attempts, target, aborted: () => attempts.map(({ context }) => context.signal.aborted) };
}

for (const [form, call] of Object.entries({
  execute: (breaker, target) => breaker.execute(target),
  tryExecute: async (breaker, target) => (await breaker.tryExecute(target)).value,
  wrap: (breaker, target) => breaker.wrap(target)(),
  executeMethod: (breaker, target) => breaker.executeMethod({ target }, "target"),
})) {
  test(`${form} hedges`, async () => {
    const { breaker, advance } = rig({ hedgeAfter: 100 });
    const { attempts, target } = scripted();
    const answer = call(breaker, target);
    await advance(100);
    attempts[1].resolve("second");
    assert.equal(await answer, "second");
    assertCounts(breaker, { hedges: 1, successes: 1, ignored: 1, inFlight: 0 });
  });
}

test("a stream and a sync call are not hedged", async () => {
  const { breaker, clock, advance } = rig({ hedgeAfter: 100 });
  const first = deferred();
  const items = breaker.stream(async function* () {
    yield first.promise;
  });
  const step = items.next();
  await advance(500);
  first.resolve("item");
  assert.equal((await step).value, "item");
  await items.next();
  breaker.executeSync(() => clock.advance(500));
  assertCounts(breaker, { hedges: 0, successes: 2 });
});

for (const winner of [0, 1, 2]) {
  test(`when attempt ${winner + 1} wins, only the others' signals are ever aborted`, async () => {
    const { breaker, advance } = rig({ hedgeAfter: 100, hedges: 2, timeout: 1000 });
    const { attempts, target, aborted } = scripted();
    const caller = new AbortController();
    const call = breaker.tryExecute(target, { signal: caller.signal });
    await advance(100);
    await advance(100);
    const seen = attempts.map(({ context }) => `${context.attempt}: ${context.remaining}`);
    assert.deepEqual(seen, ["1: 800", "2: 900", "3: 1000"]);
    attempts[winner].resolve(winner);
    assertHas(await call, { value: winner, attempts: 3 });
    assert.deepEqual(getEventListeners(caller.signal, "abort"), []);
    caller.abort();
    await advance(5000);
    assert.deepEqual(aborted(), [winner !== 0, winner !== 1, winner !== 2]);
    assert.equal(attempts[(winner + 1) % 3].context.signal.reason.name, "AbortError");
  });
}

test("what a loser gives later changes nothing, and is never unhandled", async () => {
  const { breaker, advance } = rig({ hedgeAfter: 100, hedges: 3 });
  const { attempts, target } = scripted();
  const call = breaker.execute(target);
  for (let hedge = 0; hedge < 3; hedge++) await advance(100);
  attempts[3].resolve("winner");
  attempts[0].reject(new Error("in the same turn"));
  assert.equal(await call, "winner");
  attempts[1].reject(new Error("later"));
  attempts[2].resolve("late");
  await settle();
  assertCounts(breaker, { successes: 1, failures: 0, ignored: 3, inFlight: 0 });
});

test("a hedge may throw at once, or give a value that failIf matches", async () => {
  const { breaker, advance } = rig({ hedgeAfter: 100, hedges: 2, failIf: (value) => value === "bad" });
  const failures = record(breaker, ["failure"]);
  const first = deferred();
  const call = breaker.tryExecute(({ attempt }) => {
    if (attempt === 2) throw new RangeError();
    return attempt === 1 ? first.promise : "bad";
  });
  await advance(100);
  await advance(100);
  first.resolve("good");
  assert.deepEqual(await call, { ok: true, status: "ok", value: "good", error: undefined, attempts: 3 });
  assert.deepEqual(
    failures.map(({ error }) => error.name),
    ["RangeError", "FailedResultError"],
  );
});

test("an attempt that times out is aborted with its own limit, and keeps its slot until it ends", async () => {
  const { breaker, advance } = rig({ hedgeAfter: 100, timeout: 300, deadline: 350, maxConcurrent: 2 });
  const { attempts, target, aborted } = scripted();
  const call = breaker.tryExecute(target);
  await advance(100);
  await advance(200);
  assert.deepEqual(aborted(), [true, false]);
  assert.match(attempts[0].context.signal.reason.message, /300ms/);
  assert.throws(() => breaker.start(), { reason: "bulkhead" });
  attempts[0].resolve("too late");
  await settle();
  breaker.start().success();
  await advance(50);
  const { error } = await call;
  assert.ok(error instanceof TimeoutError);
  assert.match(error.message, /250ms/);
  assert.equal(attempts[1].context.signal.reason, error);
});

test("a timeout that is due with a hedge, or overdue, comes first", async () => {
  for (const timeout of [100, 300]) {
    const { breaker, advance } = rig({ hedgeAfter: 100, timeout });
    const call = breaker.tryExecute(hang);
    await advance(timeout);
    assertHas(await call, { status: "timed_out", attempts: 1 });
  }
});

test("the caller's reason reaches every attempt", async () => {
  const { breaker, advance } = rig({ hedgeAfter: 100 });
  const { attempts, target } = scripted();
  const [caller, reason] = [new AbortController(), new Error("left")];
  const call = breaker.tryExecute(target, { signal: caller.signal });
  await advance(100);
  caller.abort(reason);
  assert.ok(attempts.every(({ context }) => context.signal.reason === reason));
  assertHas(await call, { status: "cancelled", error: reason, attempts: 2 });
});

for (const by of ["the first target", "the second target", "hedge", "failure", "retryIf"]) {
  test(`a hedged call can be cancelled from within, by ${by}`, async () => {
    const caller = new AbortController();
    const cancel = (where) => where !== by || !caller.abort();
    const { breaker, advance } = rig({ hedgeAfter: 100, retries: 1, retryIf: () => cancel("retryIf") });
    for (const kind of ["hedge", "failure"]) breaker.on(kind, () => cancel(kind));
    const signals = [];
    const target = async ({ attempt, signal }) => {
      signals.push(signal);
      cancel(attempt === 1 ? "the first target" : "the second target");
      if (attempt === 1) await hang();
      throw new Error("boom");
    };
    const call = breaker.tryExecute(target, { signal: caller.signal });
    await advance(100);
    assert.equal((await call).status, "cancelled");
    assert.ok(signals[0].aborted);
    assertCounts(breaker, { inFlight: 0 });
  });
}

test("a hedge runs in its caller's async context", async () => {
  const { breaker, advance } = rig({ hedgeAfter: 100 });
  const storage = new AsyncLocalStorage();
  const target = ({ attempt }) => (attempt === 1 ? hang() : storage.getStore());
  const calls = ["a", "b"].map((name) => storage.run(name, () => breaker.execute(target)));
  await advance(100);
  assert.deepEqual(await Promise.all(calls), ["a", "b"]);
});

test("a call inside an attempt has that attempt's limit for as long as it lasts", async () => {
  const { breaker, clock, advance } = rig({ hedgeAfter: 100, timeout: 300 });
  const inner = new Breaker("inner", { clock });
  const { attempts, target } = scripted();
  breaker.tryExecute(() => inner.execute(target));
  const remaining = () => attempts.map(({ context }) => context.remaining);
  await advance(100);
  assert.deepEqual(remaining(), [200, 300]);
  await advance(200);
  assert.deepEqual(remaining(), [Infinity, 100]);
});

test("a call inside a probe is part of it on a breaker that hedges", async () => {
  const { breaker, advance } = rig({ hedgeAfter: 100 });
  breaker.trip(1000);
  await advance(1000);
  const gate = deferred();
  const call = breaker.execute(() => gate.promise.then(() => breaker.execute(() => "inner")));
  await advance(200);
  gate.resolve();
  assert.equal(await call, "inner");
  assertCounts(breaker, { state: "closed", hedges: 0, rejected: 0 });
});

test("listeners hear of the hedge, the winner and the loser", async () => {
  const { breaker, advance } = rig({ hedgeAfter: 100 });
  const events = record(breaker);
  const call = breaker.execute(({ attempt }) => (attempt === 1 ? hang() : 1), { command: "read" });
  await advance(100);
  await call;
  assert.equal(events.map(({ kind }) => kind).join(" "), "started hedge started success ignored completed");
  assert.deepEqual(events[1], { kind: "hedge", breaker: "test", command: "read", attempt: 2 });
  assert.deepEqual(events[4], { kind: "ignored", breaker: "test", command: "read", duration: 100 });
});

test("on the real clock a hedge keeps the process alive, and no timer does afterwards", async () => {
  const main = async ({ Breaker }) => {
    const breaker = new Breaker("exit", { hedgeAfter: 5, hedges: 2, timeout: "1h" });
    const value = await breaker.execute(({ attempt }) => (attempt < 3 ? new Promise(() => {}) : attempt));
    await new Breaker("quick", { hedgeAfter: "1h" }).execute(() => 1);
    return [value, process.getActiveResourcesInfo().filter((kind) => kind === "Timeout")];
  };
  assert.deepEqual(await inProcess(main), [3, []]);
});
