import assert from "node:assert/strict";
import { test } from "node:test";
import { Breaker, ConfigError, ManualClock } from "libbreaker";
import { assertCounts, assertHas, boom, rig } from "./helpers.js";

function refuses(action, ...mentions) {
  assert.throws(action, (error) => {
    assert.ok(error instanceof ConfigError, error);
    for (const text of mentions) assert.ok(error.message.includes(text), `"${text}" is not in: ${error.message}`);
    return true;
  });
}

test("a snapshot shows the effective options in JavaScript's casing and units", () => {
  const given = { open_for: "1.5s", FAILURERATE: 0.29, timeout: 2.5, rateLimit: "5/min", retries: null, seed: 7n };
  const { options } = new Breaker("units", given).snapshot();
  assertHas(options, { openFor: 1500, failureRate: 0.29, timeout: 2.5, retries: 0, maxConcurrent: null });
  assertHas(options, { mode: "enforce", openAtCapacity: false, rateLimit: "5/min" });
  assert.deepEqual(new Breaker("copy", options).snapshot().options.openFor, 1500);
});

test("false is off", () => {
  const breaker = new Breaker("off", { timeout: "PT1S", failingFor: false, ignore: () => true });
  breaker.configure({ ignore: false });
  assert.throws(() => breaker.executeSync(boom));
  assertHas(breaker.snapshot(), { failures: 1 });
  assertHas(breaker.snapshot().options, { timeout: 1000, failingFor: null });
  const remaining = breaker.executeSync((attempt) => attempt.remaining, { timeout: false });
  assert.equal(remaining, Infinity);
});

test("numbers that are the result of arithmetic are taken", () => {
  const { options } = new Breaker("sums", { failureRate: 0.1 + 0.2, timeout: 1000 / 3 }).snapshot();
  assert.ok(Math.abs(options.failureRate - 0.3) < 1e-6 && Math.abs(options.timeout - 333.333) < 1e-3);
});

test("bad values are refused by key and value", () => {
  for (const value of [NaN, Infinity, -Infinity, -1, 1e300]) {
    for (const key of ["openFor", "failureRate", "maxConcurrent"]) {
      refuses(() => new Breaker("bad", { [key]: value }), key, String(value));
    }
  }
  for (const value of [true, [], {}, new Date(), Symbol(), boom])
    refuses(() => new Breaker("bad", { openFor: value }), "openFor");
  refuses(() => new Breaker("bad", { openFor: 1, open_for: 2 }), "twice");
  refuses(() => new Breaker("bad", JSON.parse('{"__proto__": 1}')), "__proto__");
  refuses(() => new Breaker("bad", "30s"), "options");
});

test("bad hooks are refused", () => {
  const hooks = { ignore: [1], failIf: true, retryIf: "yes", clock: {}, monitor: 5, state: {}, storage: { fail() {} } };
  for (const [key, value] of Object.entries(hooks)) refuses(() => new Breaker("bad", { [key]: value }), key);
  refuses(() => new Breaker("bad", { fallbak: 1 }), "fallbak", "fallback");
});

test("hooks match whatever their casing", async () => {
  const { breaker } = rig({ fail_if: () => true, FALLBACK: "used" });
  assert.equal(await breaker.execute(() => 1), "used");
});

test("a name is 1 to 256 bytes of any text", () => {
  for (const name of ["", "é".repeat(129), undefined, 5]) refuses(() => new Breaker(name), "name");
  for (const name of ["é".repeat(128), 'a"b\\\n\0😀', "\uFEFFa"]) assert.equal(new Breaker(name).snapshot().name, name);
});

test("configure applies all or nothing, hooks included", async () => {
  const { breaker } = rig({ timeout: "1s" });
  refuses(() => breaker.configure({ fallback: "no", timeout: "2s", probes: 0 }), "probes");
  refuses(() => breaker.configure({ clock: new ManualClock() }), "clock");
  await assert.rejects(breaker.execute(boom));
  assert.equal(breaker.snapshot().options.timeout, 1000);
  breaker.configure({ fallback: "yes", timeout: "default" });
  assert.equal(await breaker.execute(boom), "yes");
  assert.equal(breaker.snapshot().options.timeout, null);
});

test("trip and advance refuse what is no duration", () => {
  const { breaker, clock } = rig();
  for (const bad of [NaN, -1, "30", "soon"]) {
    refuses(() => breaker.trip(bad), String(bad));
    refuses(() => clock.advance(bad), String(bad));
  }
  assertCounts(breaker, { state: "closed" });
});
