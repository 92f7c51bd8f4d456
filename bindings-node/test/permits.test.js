import assert from "node:assert/strict";
import { test } from "node:test";

import { assertCounts, record, rig } from "./helpers.js";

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
