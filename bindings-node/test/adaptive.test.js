// What the adaptive options have learned must reach JavaScript in its units. The scenarios pin the rules.
import assert from "node:assert/strict";
import { test } from "node:test";
import { ManualClock, Registry } from "libbreaker";
import { assertHas, boom, record, rig } from "./helpers.js";

test("the snapshot and the opened event give milliseconds and a share from 0 to 1", () => {
  const { breaker, clock } = rig({ preset: "adaptive" });
  const events = record(breaker, ["opened"]);
  for (let call = 1; call <= 1000; call++) breaker.tryExecuteSync(() => clock.advance(20) ?? (call % 10 || boom()));
  for (let call = 0; call < 100 && events.length === 0; call++) breaker.tryExecuteSync(() => boom(clock.advance(20)));
  const { rule, usualFailureRate, usualDuration, overdueAfter, concurrencyLimit } = breaker.snapshot();
  assert.equal(rule, "failure_score");
  assert.ok(usualFailureRate > 0.02 && usualFailureRate < 0.5, `${usualFailureRate}`);
  assert.ok(usualDuration > 10 && usualDuration < 40, `${usualDuration}`);
  assert.ok(overdueAfter > usualDuration && overdueAfter < 60_000, `${overdueAfter}`);
  assertHas(events[0], { rule, concurrencyLimit });
  for (const [key, value] of Object.entries({ usualFailureRate, usualDuration, overdueAfter })) {
    assert.ok(Math.abs(events[0][key] - value) <= 0.001, `${key} is ${events[0][key]}, not ${value}`);
  }
});

test("a limit that was found is a whole number, on a shared bulkhead too", () => {
  const clock = new ManualClock();
  const config = { breakers: { own: { adaptiveLimit: true }, shared: { bulkhead: "pool" } } };
  const registry = new Registry({ ...config, bulkheads: { pool: { adaptiveLimit: true } } }, { clock });
  for (const [name, reading] of [
    ["own", () => registry.snapshot().breakers.own],
    ["shared", () => registry.snapshot().bulkheads.pool],
  ]) {
    // A dependency that answers one call in each step gets one, and later two.
    const [breaker, waiting] = [registry.get(name), []];
    for (let step = 0; step < 2000 && reading().concurrencyLimit === null; step++) {
      for (let call = step < 500 ? 1 : 2; call > 0; call--) waiting.push(breaker.start());
      clock.advance(10);
      waiting.shift().success();
    }
    assert.ok(Number.isInteger(reading().concurrencyLimit) && reading().concurrencyLimit > 0, name);
  }
});

test("streams that have given an item do not hang", async () => {
  const { breaker, clock } = rig({ preset: "adaptive" });
  for (let call = 0; call < 10; call++) breaker.executeSync(() => call);
  const follow = breaker.wrap(async function* () {
    yield* [0, 1];
  });
  const streams = Array.from({ length: 5 }, () => follow());
  await Promise.all(streams.map((stream) => stream.next()));
  clock.advance("1min");
  assertHas(breaker.snapshot(), { state: "closed", inFlight: 5 });
  await Promise.all(streams.map((stream) => stream.return()));
});
