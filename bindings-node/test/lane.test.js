// A `started` listener shuts the fast lane, so the same traffic can run on it and off it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Breaker, ManualClock, Registry } from "libbreaker";
import { assertCounts, boom, deferred, KINDS, record, rig, settle, warnings } from "./helpers.js";

const CHOICES = [
  [{ window: "1s" }, { windowCalls: 20 }],
  [{}, { timeout: "100.1ms" }, { deadline: "250ms" }],
  [{}, { slowCall: "25ms", slowCallRate: 0.9 }],
  [{}, { maxConcurrent: 3 }, { maxConcurrent: 2, maxQueue: 2 }],
  [{}, { histogram: true }],
  [{}, { retries: 1, retryDelay: "5ms" }],
];
const RARE = KINDS.filter((kind) => !["started", "completed", "success", "failure", "ignored"].includes(kind));
/** Their sums land on the histogram's bounds and on the limits, and are not exact as doubles. */
const STEPS = [0.001, 0.1, 0.2, 0.7, 1, 5, 25, 100, 100.1];

/** All that a user can see of one seed's traffic. */
async function trace(seed, shut) {
  const random = (below) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  const pick = (list) => list[random(list.length)];
  const clock = new ManualClock();
  const defaults = Object.assign({ minCalls: 8, openFor: "50ms", seed: 1 }, ...CHOICES.map(pick));
  const registry = new Registry({ defaults }, { clock });
  const breaker = registry.get("test", pick([{}, { retryIf: () => true }]));
  const seen = record(pick([breaker, registry]), [...RARE, ...pick([[], ["success"], ["failure", "ignored"]])]);
  if (shut) breaker.on("started", () => {});

  const open = [];
  const note = (result) => seen.push(result, result.error?.breakerInfo);
  const call = () => {
    const caller = new AbortController();
    const target = (context) => {
      const { promise, resolve, reject } = deferred();
      seen.push(context.attempt, context.remaining);
      open.push({ success: resolve, failure: () => reject(new Error("down")), ignore: () => caller.abort("gone") });
      return promise;
    };
    breaker.tryExecute(target, { signal: caller.signal }).then(note);
  };
  const start = () => {
    try {
      open.push(breaker.start());
    } catch (error) {
      seen.push(error);
    }
  };
  const stream = async () => {
    const items = breaker.stream(async function* () {
      yield 1;
    });
    seen.push(await items.next().catch(String));
    open.push({ success: () => items.next(), failure: () => items.return(), ignore: () => items.return() });
  };
  const blocking = () => clock.advance(pick(STEPS));
  const end = () =>
    open.splice(random(open.length || 1), 1)[0]?.[random(4) ? "success" : pick(["failure", "ignore"])]();
  const actions = [
    blocking,
    call,
    call,
    () => pick([start, start, stream])(),
    () => note(breaker.tryExecuteSync(random(5) ? blocking : boom)),
    end,
    end,
    end,
    () => random(10) || seen.push(breaker.snapshot(), registry.prometheus()),
    () => random(50) || breaker.reset(),
    () => random(20) || registry.configure({ defaults: { ...defaults, maxConcurrent: 1 + random(4) } }),
    () => random(10) || assert.throws(() => breaker.configure({ probes: 0 })),
  ];
  for (let step = 0; step < 400; step++) {
    pick(actions)();
    await settle();
  }
  return [...seen, breaker.snapshot(), registry.prometheus()];
}

test("results, events and metrics are the same on the lane and off it", async () => {
  for (let seed = 1; seed <= 40 * (process.env.SEED_FACTOR ?? 1); seed++)
    assert.deepEqual(await trace(seed, false), await trace(seed, true), `seed ${seed}`);
});

test("a success listener may throw, or use the slot that the call has freed", (t) => {
  const { breaker } = rig({ maxConcurrent: 1 });
  const warned = warnings(t);
  const stop = breaker.on("success", () => {
    stop();
    breaker.start();
    boom();
  });
  assert.equal(
    breaker.executeSync(() => 1),
    1,
  );
  assert.equal(warned[0].message, "boom");
  assertCounts(breaker, { successes: 1, inFlight: 1 });
});

test("a duration on the real clock is in whole microseconds", async () => {
  const breaker = new Breaker("real");
  const events = record(breaker, ["success"]);
  for (let i = 0; i < 20; i++) await breaker.execute(settle);
  for (const { duration } of events) assert.equal(duration, Math.round(duration * 1000) / 1000);
});

test("the adaptive preset counts the calls that it does not sample", () => {
  const snapshots = [false, true].map((shut) => {
    const { breaker, clock } = rig({ preset: "adaptive", seed: 1 });
    if (shut) breaker.on("started", () => {});
    for (let i = 0; i < 3000; i++) breaker.executeSync(() => clock.advance(i % 1500 ? 0.01 : 60));
    return breaker.snapshot();
  });
  assert.equal(snapshots[0].successes, 3000);
  assert.deepEqual(snapshots[0], snapshots[1]);
});
