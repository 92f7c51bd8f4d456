import assert from "node:assert/strict";
import { test } from "node:test";
import { Registry } from "libbreaker";
import { assertCounts, assertHas, boom, KINDS, record, rig, settle, warnings } from "./helpers.js";

const kinds = (events) =>
  events
    .splice(0)
    .map(({ kind }) => kind)
    .join(" ");

test("events come in the order of the call", async () => {
  const { breaker, advance } = rig({ consecutiveFailures: 2, retries: 1, retryDelay: 0, ignore: [RangeError] });
  const events = record(breaker);
  await breaker.tryExecute(() => new Array(-1));
  assert.equal(kinds(events), "started ignored completed");
  await breaker.execute(boom, { fallback: null });
  assert.equal(kinds(events), "started failure retry started failure opened fallback completed");
  breaker.executeSync(boom, { fallback: null });
  assert.equal(kinds(events), "rejected fallback completed");
  await advance("5s");
  await breaker.execute(() => 1);
  assert.equal(kinds(events), "half_opened started success closed completed");
});

test("events carry the call's details", async () => {
  const { breaker, clock } = rig({ consecutiveFailures: 1 });
  const [events, error] = [record(breaker), new Error()];
  await breaker.tryExecute(() => clock.advance(25) ?? Promise.reject(error), { command: "charge" });
  await breaker.execute(boom, { fallback: null });
  const [started, failure, opened, completed, rejected, fallback, thrown] = events;
  const call = { breaker: "test", command: "charge" };
  assert.deepEqual(started, { kind: "started", ...call });
  assert.deepEqual(failure, { kind: "failure", ...call, duration: 25, timedOut: false, injected: false, error });
  assertHas(opened, { rule: "consecutive_failures" });
  assertHas(completed, { ...call, status: "failed", duration: 25, targetDuration: 25, form: "return" });
  assertHas(rejected, { reason: "open", dryRun: false });
  assert.equal(fallback.error.name, "CircuitOpenError");
  assertHas(thrown, { status: "rejected", form: "throw" });
});

test("a listener added in mid-call hears how the call ends, and none hears after unsubscribing", async () => {
  const { breaker } = rig();
  const call = breaker.execute(settle);
  let heard = 0;
  const listener = () => heard++;
  const [first, second] = [breaker.on("success", listener), breaker.on("success", listener)];
  first();
  first();
  await call;
  second();
  await breaker.execute(() => 1);
  assert.equal(heard, 1);
  assert.throws(() => breaker.on("open", listener), { name: "TypeError", message: /opened/ });
  assert.throws(() => breaker.on("opened"), TypeError);
});

test("listeners and monitors that throw, reject, re-enter or leave change no result", async (t) => {
  const warned = warnings(t);
  const monitor = { logSuccess: boom, logFailure: boom, logOpened: boom, logClosed: boom, logError: boom };
  const { breaker } = rig({ maxConcurrent: 1, consecutiveFailures: 1, monitor });
  const after = [];
  for (const kind of KINDS) {
    breaker.on(kind, boom);
    breaker.on(kind, async () => boom());
    breaker.on(kind, () => breaker.configure({ timeout: breaker.snapshot().successes + 1000 }));
    const leave = breaker.on(kind, () => leave());
    breaker.on(kind, (event) => after.push(event));
  }
  assert.equal(await breaker.execute(() => 1), 1);
  assert.equal(await breaker.execute(boom, { fallback: 2 }), 2);
  await settle();
  assertCounts(breaker, { successes: 1, failures: 1, inFlight: 0, state: "open" });
  assert.equal(kinds(after), "started success completed started failure opened fallback completed");
  assert.equal(warned.length, 8 * 2 + 4);
});

test("a listener that changes the state is heard in order by the others", () => {
  const { breaker } = rig();
  breaker.on("opened", () => breaker.reset());
  const events = record(breaker);
  breaker.trip();
  assert.equal(kinds(events), "opened closed");
});

test("a listener may run calls of its own", async () => {
  const { breaker } = rig({ timeout: 100 });
  const leave = breaker.on("failure", () => leave() ?? breaker.tryExecuteSync(() => "inner"));
  assertHas(await breaker.tryExecute(boom), { status: "failed", attempts: 1 });
  assertCounts(breaker, { successes: 1, failures: 1, inFlight: 0 });
});

test("a monitor is told of outcomes, of leaving and regaining closed, and of swallowed errors", async () => {
  const lines = [];
  const monitor = new Proxy({}, { get: (_, name) => (value) => lines.push(`${name} ${value ?? ""}`.trim()) });
  const { breaker, clock } = rig({ consecutiveFailures: 1, monitor });
  await breaker.tryExecute(() => clock.advance(5) ?? boom());
  clock.advance("5s");
  await breaker.execute(boom, { fallback: null });
  clock.advance("5s");
  await assert.rejects(breaker.execute(boom, { fallback: async () => boom() }));
  clock.advance("5s");
  await breaker.execute(() => clock.advance(7));
  assert.deepEqual(lines, [
    "logFailure 5",
    "logOpened",
    "logFailure 0",
    "logError Error: boom",
    "logFailure 0",
    "logSuccess 7",
    "logClosed",
  ]);
});

test("with a monitor, a fallback's bare thenable keeps its value", async () => {
  const logged = [];
  const { breaker } = rig({ monitor: { logError: (error) => logged.push(error.message) } });
  // biome-ignore lint/suspicious/noThenProperty: this is the case under test
  const fallback = () => ({ then: (resolve) => void resolve("kept") });
  assert.equal(await breaker.execute(boom, { fallback }), "kept");
  assert.equal(await breaker.executeSync(boom, { fallback }), "kept");
  assert.deepEqual(logged, ["boom", "boom"]);
});

test("only the first and last listener of a kind make a registry visit its breakers", (t) => {
  const registry = new Registry();
  registry.get("a");
  registry.on("opened", boom);
  // Each visit reads the clock.
  const { mock } = t.mock.method(performance, "now");
  for (const leave of Array.from({ length: 100 }, () => registry.on("opened", boom))) leave();
  assert.equal(mock.callCount(), 0);
  registry.get("a").state;
  assert.ok(mock.callCount() > 0);
});

test("listeners that come or go during an event count from the next one", () => {
  const { breaker } = rig();
  const heard = [];
  const leaveFirst = breaker.on("opened", () => {
    leaveFirst();
    leaveSecond();
    breaker.on("opened", () => heard.push("third"));
  });
  const leaveSecond = breaker.on("opened", () => heard.push("second"));
  breaker.trip();
  breaker.reset();
  breaker.trip();
  assert.deepEqual(heard, ["second", "third"]);
});

test("dry_run gives the state events and rejections of enforce", async () => {
  const trace = async (mode) => {
    const { breaker, clock } = rig({ mode, consecutiveFailures: 3, openFor: 500, rateLimit: "8/s", burst: 2 });
    const events = record(breaker, ["opened", "half_opened", "closed"]);
    let ran = 0;
    for (let i = 0; i < 200; i++) {
      await breaker.tryExecute(() => ++ran && i % 50 < 20 && boom());
      clock.advance(100);
    }
    return { ran, seen: [kinds(events), breaker.snapshot().rejected] };
  };
  const [enforced, dry] = [await trace("enforce"), await trace("dry_run")];
  assert.deepEqual(dry.seen, enforced.seen);
  assert.match(dry.seen[0], /opened half_opened closed/);
  assert.deepEqual([dry.ran, enforced.ran], [200, 200 - dry.seen[1]]);
});
