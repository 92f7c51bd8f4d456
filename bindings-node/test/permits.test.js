import assert from "node:assert/strict";
import { test } from "node:test";

import { assertCounts, boom, deferred, record, rig, settle } from "./helpers.js";

test("a permit is settled once, even after its place is reused", () => {
  const { breaker } = rig({ maxConcurrent: 1 });
  const first = breaker.start();
  first.failure(new Error());
  const second = breaker.start();
  first.success();
  first.ignore();
  assertCounts(breaker, { failures: 1, successes: 0, ignored: 0, inFlight: 1 });
  second.ignore();
  assertCounts(breaker, { ignored: 1, inFlight: 0 });
});

test("a failure's asked wait comes from the option, or else from the error", () => {
  const { breaker } = rig({ consecutiveFailures: 1 });
  breaker.start().failure({ retryAfter: 60_000 });
  assertCounts(breaker, { retryAfter: 60_000 });
  breaker.reset();
  breaker.start().failure(null, { retryAfter: NaN });
  assertCounts(breaker, { retryAfter: 5000, inFlight: 0 });
  breaker.reset();
  const { failure } = breaker.start();
  failure({ retryAfter: 60_000 }, { retryAfter: "2min" });
  assertCounts(breaker, { retryAfter: 120_000 });
});

test("recordFallback counts a fallback", () => {
  const { breaker } = rig();
  const [events, error] = [record(breaker), new Error()];
  breaker.recordFallback(error);
  assert.deepEqual(events, [{ kind: "fallback", breaker: "test", error }]);
  assertCounts(breaker, { fallbacks: 1 });
});

test("results are the same with and without the fast lane", async () => {
  const trace = async (seed, listened) => {
    const random = (below) => {
      seed = (seed * 48271) % 2147483647;
      return seed % below;
    };
    const windows = [{ window: "1s" }, { windowCalls: 20 }, { window: "1s", timeout: 300, retries: 1 }];
    const { breaker, clock } = rig({ ...windows[random(3)], minCalls: 5, openFor: 200, seed: 1 });
    if (listened) record(breaker);
    const [open, seen] = [[], []];
    const actions = [
      () => clock.advance(random(120)),
      () => {
        const target = deferred();
        open.push(target);
        target.promise.catch(() => {});
        breaker.tryExecute(() => target.promise).then(({ status }) => seen.push(status));
      },
      () => seen.push(breaker.tryExecuteSync(random(4) ? () => 1 : boom).status),
      () => open.splice(random(open.length || 1), 1)[0]?.[random(4) ? "resolve" : "reject"](),
      () => random(10) || seen.push(breaker.snapshot()),
      () => random(100) || breaker.reset(),
      () => random(10) || assert.throws(() => breaker.configure({ probes: 0 })),
    ];
    for (let step = 0; step < 600; step++) {
      actions[random(actions.length)]();
      await settle();
    }
    return [seen, breaker.snapshot()];
  };
  for (let seed = 1; seed <= 15; seed++)
    assert.deepEqual(await trace(seed, false), await trace(seed, true), `seed ${seed}`);
});
