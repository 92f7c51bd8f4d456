import assert from "node:assert/strict";
import { test } from "node:test";
import { assertCounts, assertHas, boom, deferred, KINDS, record, rig, settle } from "./helpers.js";

test("an inner call has the outer limit for as long as the outer attempt lasts", async () => {
  const { breaker, clock } = rig();
  const [outerEnd, innerEnd] = [deferred(), deferred()];
  let inner;
  const innerTarget = (context) => {
    inner = context;
    return innerEnd.promise;
  };
  const outerTarget = () => {
    breaker.execute(innerTarget, { timeout: 5000 });
    return outerEnd.promise;
  };
  const outer = breaker.execute(outerTarget, { timeout: 100 });
  clock.advance(30);
  assert.equal(inner.remaining, 70);
  outerEnd.resolve();
  await outer;
  assert.equal(inner.remaining, 4970);
});

test("a retry of the inner call has it too, and each breaker keeps its own clock", async () => {
  const [outer, inner] = [rig({ timeout: 100 }), rig({ retries: 1, retryDelay: 500, retryJitter: 0 })];
  const seen = [];
  const target = ({ remaining, attempt }) => seen.push(remaining) && attempt === 1 && boom();
  const call = outer.breaker.execute(() => inner.breaker.execute(target));
  await outer.advance(10);
  await inner.advance(500);
  await call;
  assert.deepEqual(seen, [100, 90]);
});

test("a call begun after an await, or after a target has thrown, has only its own limit", async () => {
  const { breaker } = rig();
  const remaining = () => breaker.executeSync((context) => context.remaining);
  assert.equal(await breaker.execute(() => settle().then(remaining), { timeout: 100 }), Infinity);
  assert.equal(breaker.executeSync(boom, { timeout: 100, fallback: remaining }), Infinity);
});

test("a call whose listeners all use other calls still gets each of its events", () => {
  const monitor = { logFailure() {}, logOpened() {} };
  const { breaker } = rig({ consecutiveFailures: 1, monitor });
  const other = rig({ maxConcurrent: 1 }).breaker;
  record(other);
  for (const kind of KINDS) breaker.on(kind, () => other.tryExecuteSync(boom, { command: "other" }));
  const events = record(breaker);
  assert.equal(breaker.executeSync(boom, { fallback: 1, command: "own" }), 1);
  const lines = events.map(({ kind, command }) => `${kind} ${command}`);
  assert.deepEqual(lines, ["started own", "failure own", "opened own", "fallback own", "completed own"]);
});

test("a list of events longer than the buffer arrives whole, each with the command that caused it", () => {
  const { breaker } = rig({ consecutiveFailures: 1 });
  const commands = Array.from({ length: 20 }, (_, index) => `command ${index}`);
  const leave = breaker.on("opened", () => {
    leave();
    for (const command of commands) breaker.reset() ?? breaker.tryExecuteSync(boom, { command });
  });
  const events = record(breaker, ["opened", "closed"]);
  breaker.trip();
  const lines = events.map(({ kind, command }) => command ?? kind);
  assert.deepEqual(lines, ["opened", ...commands.flatMap((command) => ["closed", command])]);
});

test("a listener may cancel the call that it hears of", async () => {
  for (const [kind, runs] of Object.entries({ started: 0, failure: 1, retry: 1 })) {
    const { breaker } = rig({ maxConcurrent: 1, retries: 1, retryDelay: 0 });
    const caller = new AbortController();
    breaker.on(kind, () => caller.abort());
    const completed = record(breaker, ["completed"]);
    let ran = 0;
    const result = await breaker.tryExecute(() => ++ran && boom(), { signal: caller.signal });
    assertHas(result, { status: "cancelled", error: caller.signal.reason });
    assert.deepEqual([ran, completed.length], [runs, 1]);
    assertCounts(breaker, { inFlight: 0 });
  }
});
