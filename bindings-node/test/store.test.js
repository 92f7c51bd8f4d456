// What the addon adds to a fleet. The fleet's own rules are tested in tests/fleet.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { engine, instrument, Registry } from "libbreaker";
import { boom, record } from "./helpers.js";

const folder = mkdtempSync(join(tmpdir(), "libbreaker-"));
const registries = [];
after(async () => {
  for (const registry of registries) await registry.close();
  rmSync(folder, { recursive: true });
});

async function until(holds) {
  for (const end = Date.now() + 60_000; !(await holds()); await sleep(2)) assert.ok(Date.now() < end);
}

async function member() {
  const defaults = { consecutiveFailures: 2, quorum: "0%", openFor: "1h" };
  const registry = new Registry({ store: pathToFileURL(folder).href, defaults });
  registries.push(registry);
  await until(() => registry.ready());
  return registry;
}

test("a registry with no store has no metric for one", () => {
  assert.doesNotMatch(new Registry().prometheus(), /store_up/);
});

if (engine === "napi") {
  class Down extends Error {}
  const rejecting = (error) => (breaker) => breaker.tryExecute(() => Promise.reject(error));
  async function* breaksOff() {
    yield 1;
    throw new Down();
  }
  const cases = {
    "a call": [rejecting(new Down("secret")), '"Down"'],
    "a sync call": [(breaker) => breaker.tryExecuteSync(() => JSON.parse("secret")), '"SyntaxError"'],
    "a permit": [(breaker) => breaker.start().failure(new RangeError("secret")), '"RangeError"'],
    "a stream": [
      (breaker) =>
        assert.rejects(async () => {
          for await (const item of breaker.wrap(breaksOff)()) assert.equal(item, 1);
        }, Down),
      '"Down"',
    ],
    "a failed result": [
      (breaker) => {
        breaker.configure({ failIf: () => true });
        return breaker.execute(() => 1);
      },
      '"FailedResultError"',
    ],
    "an error with a name of its own": [rejecting(Object.assign(new Down(), { name: "secret" })), '"Down"'],
    "a getter that throws": [rejecting(Object.defineProperty(new Down(), "name", { get: boom })), '"Down"'],
    "a thrown text": [rejecting("secret"), '"String"'],
    "a proxy that throws": [(breaker) => breaker.start().failure(new Proxy({}, { getPrototypeOf: boom }))],
    "no error": [(breaker) => breaker.start().failure()],
  };
  for (const [name, [fail, type]] of Object.entries(cases)) {
    test(`another member learns the last error's type: ${name}`, async () => {
      const [here, there] = [(await member()).get(name), (await member()).get(name)];
      await here.tryExecute(boom);
      await fail(here);
      await until(() => there.summary().includes(`; opened by process ${process.pid} `));
      assert.equal(there.summary().split(", last error ")[1], type);
    });
  }

  test("a new breaker starts open, and is heard even if it is slow to make", async (t) => {
    const first = await member();
    first.get("late").trip();
    await until(() => first.ready());
    const registry = await member();
    const events = record(registry, ["opened"]);
    // This is called after the core has made the breaker, and before it is told who listens.
    const { register } = FinalizationRegistry.prototype;
    t.mock.method(FinalizationRegistry.prototype, "register", function (...given) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
      register.apply(this, given);
    });
    assert.equal(registry.get("late").tryExecuteSync(() => 1).status, "rejected");
    await until(() => events.length);
    assert.equal(events[0].rule, "trip");
  });

  test("the metrics say that the store is up", async () => {
    const registry = await member();
    assert.match(registry.prometheus(), /^breaker_store_up 1$/m);
    const reader = new MetricReader();
    instrument(registry, new MeterProvider({ readers: [reader] }).getMeter("test"));
    const { metrics } = (await reader.collect()).resourceMetrics.scopeMetrics[0];
    assert.equal(metrics.find(({ descriptor }) => descriptor.name === "breaker.store_up").dataPoints[0].value, 1);
  });
}
