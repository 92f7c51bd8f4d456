import assert from "node:assert/strict";
import { test } from "node:test";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { instrument, ManualClock, Registry } from "libbreaker";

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
    "breaker.calls db success": 2,
    "breaker.calls db failure": 2,
    "breaker.timeouts db": 1,
    "breaker.calls db ignored": 1,
    "breaker.retries db": 0,
    "breaker.fallbacks db": 1,
    "breaker.rejections db open false": 1,
    "breaker.rejections db open true": 1,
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
