import assert from "node:assert/strict";
import { test } from "node:test";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { instrument, ManualClock, Registry } from "libbreaker";
import { assertHas, settle } from "./helpers.js";

class OnDemandReader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

function setUp(options) {
  const reader = new OnDemandReader();
  const clock = new ManualClock();
  const registry = new Registry(undefined, { clock });
  const meter = new MeterProvider({ readers: [reader] }).getMeter("test");
  const stop = instrument(registry, meter, options);
  /** Maps "name attribute values…" to the point's value. */
  async function collect() {
    const { resourceMetrics, errors } = await reader.collect();
    assert.deepEqual(errors, []);
    const metrics = resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
    return Object.fromEntries(
      metrics.flatMap(({ descriptor, dataPoints }) =>
        dataPoints.map(({ attributes, value }) => [[descriptor.name, ...Object.values(attributes)].join(" "), value]),
      ),
    );
  }
  return { clock, registry, meter, stop, collect };
}

test("the meter sees states, outcomes and rejections", async () => {
  const { clock, registry, collect } = setUp();
  const breaker = registry.get("db", { consecutiveFailures: 2 });
  breaker.start();
  breaker.start().success();
  breaker.start().ignore();
  breaker.start().failure();
  const hanging = breaker.execute(() => new Promise(() => {}), { timeout: "1s", fallback: null });
  clock.advance("1s");
  await hanging;
  await breaker.tryExecute(() => {});
  breaker.configure({ mode: "dry_run" });
  await breaker.tryExecute(() => {});
  assert.deepEqual(await collect(), {
    "breaker.state db closed": 0,
    "breaker.state db open": 1,
    "breaker.state db half_open": 0,
    "breaker.in_flight db": 1,
    "breaker.queued db": 0,
    "breaker.opened_by db consecutive_failures": 1,
    "breaker.calls db success": 2,
    "breaker.calls db failure": 2,
    "breaker.timeouts db": 1,
    "breaker.calls db ignored": 1,
    "breaker.retries db": 0,
    "breaker.fallbacks db": 1,
    "breaker.hedges db": 0,
    "breaker.injected_failures db": 0,
    "breaker.injected_delays db": 0,
    "breaker.rejections db open false": 1,
    "breaker.rejections db open true": 1,
  });
});

test("the meter sees hedges and injected trouble", async () => {
  const { clock, registry, collect } = setUp();
  const breaker = registry.get("db", { hedgeAfter: 10, injectDelay: 20 });
  const call = breaker.tryExecute(() => {});
  breaker.configure({ injectDelay: "off", injectFailureRate: 1 });
  for (let step = 0; step < 2; step++) await settle(clock.advance(10));
  await call;
  await breaker.tryExecute(() => {});
  assertHas(await collect(), {
    "breaker.hedges db": 1,
    "breaker.injected_failures db": 2,
    "breaker.injected_delays db": 1,
  });
});

test("the rule that opened a circuit reads 0 once it has closed", async () => {
  const { registry, collect } = setUp();
  registry.get("db").trip();
  assertHas(await collect(), { "breaker.opened_by db trip": 1 });
  registry.get("db").reset();
  assertHas(await collect(), { "breaker.opened_by db trip": 0 });
});

test("what was learned is in seconds, and of two registries only the limits add up", async (t) => {
  const { registry, meter, collect } = setUp();
  const other = new Registry();
  instrument(other, meter);
  for (const [each, n] of [
    [registry, 1],
    [other, 2],
  ]) {
    const learned = { concurrencyLimit: 10 * n, usualFailureRate: n / 8, usualDuration: 20 * n, overdueAfter: 500 * n };
    const db = { ...each.get("db").snapshot(), ...learned };
    t.mock.method(each, "snapshot", () => ({ breakers: { db }, bulkheads: { pool: { concurrencyLimit: n } } }));
  }
  assertHas(await collect(), {
    "breaker.concurrency_limit db": 30,
    "breaker.usual_failure_ratio db": 0.25,
    "breaker.usual_duration db": 0.04,
    "breaker.overdue_after db": 1,
    "breaker.bulkhead_concurrency_limit pool": 3,
  });
});

test("durations are recorded in seconds by command, until it is stopped", async () => {
  const { clock, registry, stop, collect } = setUp({ durations: true });
  const call = () => registry.get("db").executeSync(() => clock.advance(250), { command: "read" });
  call();
  stop();
  call();
  const points = await collect();
  assert.deepEqual(Object.keys(points), ["breaker.call.duration db ok read"]);
  const { count, sum } = points["breaker.call.duration db ok read"];
  assert.deepEqual([count, sum], [1, 0.25]);
});

for (const [before, times] of [
  ["a stop", 1],
  ["the same registry", 1],
  ["another registry", 2],
]) {
  test(`a meter can be instrumented again after ${before}`, async () => {
    const { clock, registry: first, meter, stop, collect } = setUp({ durations: true });
    if (before === "a stop") stop();
    const second = before === "the same registry" ? first : new Registry(undefined, { clock });
    instrument(second, meter, { durations: true });
    for (const registry of new Set([first, second])) {
      const breaker = registry.get("db");
      breaker.executeSync(() => {}, { command: "read" });
      breaker.trip();
      await breaker.tryExecute(() => {});
    }
    const figures = (points) => [
      points["breaker.state db open"],
      points["breaker.rejections db open false"],
      points["breaker.call.duration db ok read"].count,
    ];
    const points = await collect();
    assert.deepEqual([points["breaker.calls db success"], ...figures(points)], Array(4).fill(times));
    stop();
    stop();
    await second.get("db").tryExecute(() => {});
    assert.deepEqual(figures(await collect()), [1, times + 1, times]);
  });
}
