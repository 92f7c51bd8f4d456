import assert from "node:assert/strict";
import { test } from "node:test";
import { Breaker, ConfigError, ManualClock, MemoryStorage, Registry } from "libbreaker";
import { assertCounts, assertHas, boom, closedPort, hang, record, rig, settle, warnings } from "./helpers.js";

class Switch {
  open = false;
  probe = false;
  log = [];
  tokens = 0;
  isClosed = () => !this.open;
  isOpened = () => this.open;
  canPerformHealthCheck = () => this.probe;
  getSummary = () => "the switch";
  reset = () => this.log.push("reset");
  trackRequestStart = () => ++this.tokens;
  trackRequestSuccess = (token) => this.log.push(`success ${token}`);
  trackRequestFailure = (token, error) => this.log.push(`failure ${token} ${error.name}`);
  trackRequestFallback = (error) => this.log.push(`fallback ${error.name}`);
}

test("a custom state decides in place of the circuit", async () => {
  const state = new Switch();
  const { breaker } = rig({ state, consecutiveFailures: 1 });
  await breaker.tryExecute(boom);
  assert.equal(breaker.state, "closed");
  state.open = true;
  assert.equal(breaker.state, "open");
  assertHas(await breaker.execute(assert.fail, { fallback: (error) => error }), {
    reason: "open",
    summary: "the switch",
  });
  state.probe = true;
  breaker.start().success();
  breaker.reset();
  assert.deepEqual(state.log, ["failure 1 Error", "fallback CircuitOpenError", "success 2", "reset"]);
  assertCounts(breaker, { successes: 1, failures: 1, rejected: 1 });
});

test("timeouts, retries, the bulkhead and ignored errors work over a custom state", async () => {
  const state = new Switch();
  const { breaker, advance } = rig({
    state,
    timeout: 10,
    retries: 1,
    retryDelay: 0,
    maxConcurrent: 2,
    ignore: [RangeError],
  });
  const call = breaker.tryExecute(hang);
  await advance(10);
  assert.equal((await breaker.tryExecute(assert.fail)).error.reason, "bulkhead");
  await advance(10);
  await advance(10);
  assertHas(await call, { status: "timed_out", attempts: 2 });
  await breaker.tryExecute(() => new Array(-1));
  state.trackRequestIgnored = (token) => state.log.push(`ignored ${token}`);
  breaker.start().ignore();
  assert.deepEqual(state.log, ["failure 1 TimeoutError", "failure 2 TimeoutError", "success 3", "ignored 4"]);
});

test("a custom state that throws changes no result and leaks no slot", async (t) => {
  const warned = warnings(t);
  const state = new Proxy({}, { get: () => boom });
  const { breaker } = rig({ state, maxConcurrent: 1 });
  assert.equal(await breaker.execute(() => 1), 1);
  assert.equal(await breaker.execute(boom, { fallback: 2 }), 2);
  breaker.reset();
  assertCounts(breaker, { successes: 1, failures: 1, inFlight: 0 });
  assert.ok(warned.length > 0);
});

test("a custom state that answers with a promise is warned of, and counts as closed", (t) => {
  const warned = warnings(t);
  const { breaker } = rig({ state: Object.assign(new Switch(), { isOpened: async () => true }) });
  assert.equal(breaker.state, "closed");
  assert.match(warned[0].message, /at once/);
});

test("a custom state may read its breaker", async () => {
  const state = new Switch();
  const { breaker } = rig({ state });
  state.trackRequestStart = () => breaker.snapshot().successes;
  await breaker.execute(() => 1);
  await breaker.execute(() => 1);
  assert.deepEqual(state.log, ["success 0", "success 1"]);
});

const COUNTING = { failureCount: 2, window: "10s", openFor: "5s" };
const later = (storage) => new Proxy(storage, { get: (_, name) => async (at) => storage[name](at) });

for (const [kind, reach] of [
  ["sync", (storage) => storage],
  ["async", later],
]) {
  test(`breakers that share a storage open and close together: ${kind}`, async () => {
    const [storage, clock] = [new MemoryStorage(), new ManualClock()];
    const make = () => new Breaker("shared", { ...COUNTING, clock, storage: reach(storage) });
    const [a, b] = [make(), make()];
    const states = async () => {
      clock.advance(100);
      for (const breaker of [a, b]) breaker.state;
      await settle();
      return [a.state, b.state];
    };
    await a.tryExecute(boom);
    await b.tryExecute(boom);
    await settle();
    assert.deepEqual(await states(), ["open", "open"]);
    const newcomer = make();
    await settle();
    assertCounts(newcomer, { state: "open", retryAfter: 4900 });
    clock.advance("5s");
    await a.execute(() => 1);
    await settle();
    assert.equal(storage.lastFailureTime(), null);
    assert.deepEqual(await states(), ["closed", "closed"]);
  });
}

test("a storage gets Unix time, and is read at most once a syncInterval", async () => {
  const storage = new MemoryStorage();
  const before = Date.now();
  await new Breaker("unix", { ...COUNTING, storage }).tryExecute(boom);
  assert.ok(Math.abs(storage.lastFailureTime() - before) < 60_000);

  let reads = 0;
  const { breaker, clock } = rig({
    ...COUNTING,
    storage: Object.assign(new MemoryStorage(), { allSince: () => ++reads && [] }),
  });
  for (let i = 0; i < 100; i++) await breaker.execute(() => clock.advance(10));
  assert.ok(reads >= 9 && reads <= 11, `${reads}`);
});

test("a storage that throws, rejects, hangs or returns nonsense is never the caller's problem", async () => {
  for (const method of [boom, async () => boom(), () => "nonsense", hang]) {
    const { breaker, clock } = rig({ ...COUNTING, maxConcurrent: 1, storage: new Proxy({}, { get: () => method }) });
    const errors = record(breaker, ["store_error"]);
    assert.equal(await breaker.execute(() => 1), 1);
    for (let i = 0; i < 2; i++)
      await assert.rejects(
        breaker.execute(() => clock.advance(100) ?? boom()),
        /boom/,
      );
    await settle();
    assertCounts(breaker, { state: "open", inFlight: 0 });
    assert.equal(
      errors.some(({ error }) => error instanceof Error),
      method !== hang,
    );
  }
});

test("a registry asks storageFor for each new breaker", async () => {
  const storages = {};
  const registry = new Registry(
    { defaults: COUNTING },
    { storageFor: (name) => (storages[name] = new MemoryStorage()) },
  );
  await registry.get("a").tryExecute(boom);
  assert.equal(storages.a.allSince(0).length, 1);
  registry.storageFor = undefined;
  registry.get("b");
  assert.deepEqual(Object.keys(storages), ["a"]);
});

test("state, storage and store exclude each other, and a storage needs failureCount", async () => {
  const [state, storage, store] = [new Switch(), new MemoryStorage(), `redis://127.0.0.1:${await closedPort()}`];
  for (const options of [
    { state, storage },
    { storage, failureCount: "off" },
  ]) {
    assert.throws(() => new Breaker("both", { ...COUNTING, ...options }), ConfigError);
  }
  for (const options of [{ state }, { storage }]) {
    assert.throws(() => new Registry({ store }).get("both", { ...COUNTING, ...options }), ConfigError);
  }
});
