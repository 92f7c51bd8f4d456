import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { ConfigError, circuitFor, defaultRegistry, ManualClock, Registry } from "libbreaker";
import { assertCounts, assertHas, boom, hang, record, settle } from "./helpers.js";

const optionsOf = (breaker) => breaker.snapshot().options;

test("breakers are listed by name, whatever the order of their use", () => {
  const registry = new Registry();
  for (const name of "cadba") registry.get(name);
  assert.deepEqual(Object.keys(registry.snapshot().breakers), [..."abcd"]);
  assert.deepEqual([...new Set(registry.prometheus().match(/(?<=breaker=")\w/g))], [..."abcd"]);
});

test("a name has one breaker, whatever the name", () => {
  const registry = new Registry();
  const names = ["Payments", "payments", "__proto__", "constructor"];
  for (const name of names) assert.equal(registry.get(name, { retries: 1 }), registry.get(name, { retries: 2 }));
  assert.deepEqual(Object.keys(registry.snapshot().breakers).sort(), names.sort());
  assert.equal(optionsOf(registry.get("payments")).retries, 1);
  assert.equal(circuitFor("shared"), defaultRegistry.get("shared"));
});

test("later layers win, and configure recomputes them and keeps the state", () => {
  const registry = new Registry({
    defaults: { retries: 1, probes: 1, closeAfter: 1 },
    breakers: { a: { closeAfter: 3, burst: 3 } },
  });
  const a = registry.get("a", { probes: 2, closeAfter: 2, rateLimit: "9/s" });
  a.configure({ burst: 4 });
  assertHas(optionsOf(a), { retries: 1, probes: 2, closeAfter: 3, burst: 4 });
  a.trip("1h");
  registry.configure({ defaults: { retries: 5 } });
  assertHas(optionsOf(a), { retries: 5, probes: 2, closeAfter: 2, burst: 4 });
  assert.equal(a.state, "open");
});

test("a bad configuration names the breaker and the key, and changes nothing", () => {
  const registry = new Registry({ defaults: { retries: 1 } });
  const a = registry.get("a", { openFor: "1min" });
  const cyclic = {};
  cyclic.breakers = cyclic;
  const refusals = [
    [{ defaults: { retries: 2 }, breakers: { b: { openFor: 30 } } }, /\bb\b.*openFor.*30s.*30ms/],
    [{ defaults: { retries: 2, openForMax: "10s" } }, /\ba\b.*open_?for_?max/i],
    [{ breaker: {} }, /breakers/],
    [{ breakers: [] }, /breakers/],
    [cyclic, /breakers/],
    ["text", /config/],
  ];
  for (const [config, message] of refusals)
    assert.throws(() => registry.configure(config), { name: "ConfigError", message });
  assert.equal(optionsOf(a).retries, 1);
  assert.throws(() => registry.get("c", { bulkhead: "missing" }), ConfigError);
  assert.deepEqual(Object.keys(registry.snapshot().breakers), ["a"]);
});

test("the timeout is the call's, else the command's, else the breaker's", async () => {
  const config = { breakers: { a: { timeout: "3s", commands: { charge: { timeout: "2s" } } } } };
  const a = new Registry(config, { clock: new ManualClock() }).get("a");
  const remaining = (options) => a.execute((context) => context.remaining, options);
  assert.equal(await remaining({ command: "other" }), 3000);
  assert.equal(await remaining({ command: "charge" }), 2000);
  assert.equal(await remaining({ command: "charge", timeout: 1000 }), 1000);
});

test("breakers share a bulkhead and its queue", async () => {
  const registry = new Registry({ defaults: { bulkhead: "db" }, bulkheads: { db: { maxConcurrent: 1, maxQueue: 1 } } });
  const events = record(registry, ["rejected"]);
  const holder = registry.get("a").start();
  const queued = registry.get("b").execute(() => "ran");
  const { error } = await registry.get("c").tryExecute(assert.fail);
  assert.deepEqual([error.reason, error.breakerInfo.bulkhead], ["bulkhead", "db"]);
  assertHas(events[0], { breaker: "c", bulkhead: "db" });
  assertHas(registry.snapshot().bulkheads.db, { queued: 1 });
  holder.success();
  assert.equal(await queued, "ran");
});

test("a shared bulkhead shows whether it adapts, and has no limit of its own at first", () => {
  const registry = new Registry({ bulkheads: { db: { maxConcurrent: 8, adaptiveLimit: true } } });
  registry.get("a", { bulkhead: "db" });
  const { concurrencyLimit, options } = registry.snapshot().bulkheads.db;
  assert.deepEqual([concurrencyLimit, options.adaptiveLimit, options.maxConcurrent], [null, true, 8]);
});

test("a registry's listener hears breakers made before and after it", async () => {
  const registry = new Registry();
  await registry.get("before").execute(() => 1);
  const heard = [];
  const leave = registry.on("success", ({ breaker }) => heard.push(breaker));
  for (const name of ["before", "after"]) await registry.get(name).execute(() => 1);
  leave();
  await registry.get("before").execute(() => 1);
  assert.deepEqual(heard, ["before", "after"]);
  assertHas(registry.snapshot().breakers.before, { successes: 3 });
});

test("a mode set for all breakers is heard and obeyed at once", async () => {
  const registry = new Registry();
  const [a, events] = [registry.get("a"), record(registry, ["opened"])];
  await a.execute(() => 1);
  registry.configure({ defaults: { mode: "force_open" } });
  assert.deepEqual(
    events.map(({ breaker }) => breaker),
    ["a"],
  );
  assert.equal((await a.tryExecute(assert.fail)).status, "rejected");
});

test("busy and open breakers are not evicted, and one that is still held comes back", async () => {
  const registry = new Registry({ maxBreakers: 3 });
  registry.get("open").trip("1h");
  registry.get("busy").execute(hang);
  const held = registry.get("held");
  for (let i = 0; i < 10; i++) registry.get(`passing ${i}`);
  assert.deepEqual(Object.keys(registry.snapshot().breakers).sort(), ["busy", "open", "passing 9"]);
  await held.tryExecute(boom);
  registry.configure({ maxBreakers: 3, defaults: { retries: 7 } });
  assert.equal(registry.get("held"), held);
  assertHas(registry.snapshot().breakers.held, { failures: 1 });
  assert.equal(optionsOf(held).retries, 7);
});

test("the listing stays within maxBreakers, whether or not the evicted have been collected", () => {
  const registry = new Registry({ maxBreakers: 3 });
  const held = [..."abcdefghij"].map((name) => {
    registry.get(name).executeSync(() => 1);
    return registry.get(name);
  });
  const names = Object.keys(registry.snapshot().breakers);
  assert.deepEqual([names.length, names.includes("j")], [3, true]);
  assertCounts(held[0], { successes: 1 });
});

test("breakers whose open period is over make room, and one whose period runs is kept", () => {
  const clock = new ManualClock();
  const registry = new Registry({ maxBreakers: 4 }, { clock });
  registry.get("running").trip("2h");
  for (let i = 0; i < 10; i++) registry.get(`stale ${i}`).trip("1min");
  clock.advance("1h");
  for (const name of "abc") registry.get(name);
  assert.deepEqual(Object.keys(registry.snapshot().breakers).sort(), ["a", "b", "c", "running"]);
});

test("clear forgets the breakers, and ready and close need no store", async () => {
  const registry = new Registry();
  const before = registry.get("a");
  before.trip();
  registry.clear();
  assert.deepEqual(registry.snapshot().breakers, {});
  assert.equal(await registry.ready(), true);
  await registry.close();
  await settle();
  assertCounts(registry.get("b"), { state: "closed" });
});

test("promtool accepts the metrics, and any name stays one label value", async () => {
  const registry = new Registry({ defaults: { maxConcurrent: 5 } });
  const breaker = registry.get('say "é"\n\\');
  await breaker.execute(() => 1, { command: "charge" });
  await breaker.execute(() => 1);
  await breaker.execute(boom, { fallback: null });
  const text = registry.prometheus();
  assert.ok(text.includes(String.raw`breaker_calls_total{breaker="say \"é\"\n\\",outcome="success"} 2`), text);
  execFileSync(process.env.PROMTOOL ?? "promtool", ["check", "metrics"], { input: text });
});
