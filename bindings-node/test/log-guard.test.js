import assert from "node:assert/strict";
import { test } from "node:test";
import { ConfigError, LogGuard, ManualClock } from "libbreaker";
import { assertHas } from "./helpers.js";

const logged = (guard, error, times) =>
  Array.from({ length: times }, () => guard.shouldLog(error)).filter(Boolean).length;

test("exactly maxCount lines log in every cycle", () => {
  for (const maxCount of [1, 2, 5]) {
    const clock = new ManualClock();
    const guard = new LogGuard({ maxCount, quietFor: "1min", maxTimestamps: 2, clock });
    for (let cycle = 0; cycle < 4; cycle++) {
      assert.equal(logged(guard, new TypeError(), 10), maxCount);
      clock.advance("1min");
    }
    const { triggered, ...counts } = guard.snapshot().TypeError;
    assert.deepEqual(counts, { count: 40, suppressed: 40 - 4 * maxCount, quiet: false });
    assert.deepEqual([triggered.length, triggered[1] - triggered[0]], [2, 60_000]);
  }
});

test("the first line after a quiet period learns how many were suppressed", () => {
  const clock = new ManualClock();
  const guard = new LogGuard({ clock });
  assert.equal(logged(guard, "Reset", 12), 5);
  clock.advance("2min");
  assert.deepEqual(
    [guard.check("Reset"), guard.check("Reset")],
    [
      { log: true, suppressed: 7 },
      { log: true, suppressed: 0 },
    ],
  );
});

test("an error's type is its name, or else its class", () => {
  class Refused extends Error {}
  const guard = new LogGuard();
  const errors = [
    new Refused(),
    Object.assign(new Error(), { name: "Named" }),
    new Error(),
    "__proto__",
    "constructor",
    null,
  ];
  for (const error of [...errors, Object.create(null)]) guard.shouldLog(error);
  const snapshot = guard.snapshot();
  assert.deepEqual(Object.keys(snapshot).sort(), ["Error", "Named", "Refused", "__proto__", "constructor", "object"]);
  assertHas(snapshot.constructor, { count: 1 });
});

test("types outside errorTypes are counted and always log", () => {
  const guard = new LogGuard({ maxCount: 1, errorTypes: [RangeError, "Named"] });
  assert.deepEqual(
    [new RangeError(), "Named", new TypeError()].map((error) => logged(guard, error, 3)),
    [1, 1, 3],
  );
  assertHas(guard.snapshot().TypeError, { count: 3, suppressed: 0 });
  assert.ok(Math.abs(guard.snapshot().Named.triggered[0] - Date.now()) < 60_000);
});

test("bad options are refused", () => {
  for (const options of [
    { maxCount: 0 },
    { maxCount: NaN },
    { quietFor: "30" },
    { maxCont: 1 },
    { errorTypes: "Error" },
    { clock: 1 },
  ]) {
    assert.throws(() => new LogGuard(options), ConfigError);
  }
});
