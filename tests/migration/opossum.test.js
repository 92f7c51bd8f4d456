// The manual's table for opossum, row by row, with both libraries on fake time.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Breaker, ManualClock } from "libbreaker";
import Opossum from "../../bench/node/node_modules/opossum/index.js";

const succeed = async () => "good";
const fail = () => Promise.reject(new RangeError("down"));
const hang = () => new Promise(() => {});
const outcome = (promise) => promise.catch(() => "error");

/** `call` runs a target through both, and gives what each answered. */
function pair(t, theirOptions, ourOptions) {
  t.mock.timers.enable({ apis: ["setTimeout", "setInterval", "Date"] });
  const clock = new ManualClock();
  const run = (target) => target();
  const theirs = new Opossum(run, theirOptions);
  const ours = new Breaker("ours", { clock, failingFor: "off", minCalls: 1, ...ourOptions });
  t.after(() => theirs.shutdown());
  return {
    theirs,
    ours,
    call: (target) => Promise.all([theirs.fire(target), ours.wrap(run)(target)].map(outcome)),
    open: () => [theirs.opened, ours.state === "open"],
    advance(ms) {
      t.mock.timers.tick(ms);
      clock.advance(ms);
    },
  };
}

test("a timeout of 10 s ends a call and aborts its signal", async (t) => {
  const abortController = new AbortController();
  const { theirs, ours, advance } = pair(t, { abortController }, { timeout: "10s" });
  const signals = [abortController.signal];
  const calls = [theirs.fire(hang), ours.execute(({ signal }) => hang(signals.push(signal)))].map(outcome);
  const aborted = () => signals.map((signal) => signal.aborted);
  advance(9999);
  assert.deepEqual(aborted(), [false, false]);
  advance(1);
  assert.deepEqual(await Promise.all(calls), ["error", "error"]);
  assert.deepEqual(aborted(), [true, true]);
});

test("only ours opens at exactly the rate", async (t) => {
  const { call, open } = pair(t, { errorThresholdPercentage: 50 }, { failureRate: "50%" });
  await call(succeed);
  await call(fail);
  assert.deepEqual(open(), [false, true]);
  await call(fail);
  assert.deepEqual(open(), [true, true]);
});

test("both wait for the volume within the window", async (t) => {
  const { call, open, advance } = pair(
    t,
    { volumeThreshold: 2, rollingCountTimeout: 5000 },
    { minCalls: 2, window: "5s" },
  );
  await call(fail);
  advance(5000);
  await call(fail);
  assert.deepEqual(open(), [false, false]);
  advance(4000);
  await call(fail);
  assert.deepEqual(open(), [true, true]);
});

test("both stay open for 30 s, with matching events and controls", async (t) => {
  const { theirs, ours, call, open, advance } = pair(t, {}, { openFor: "30s" });
  const heard = [[], []];
  for (const [their, our] of Object.entries({ open: "opened", halfOpen: "half_opened", close: "closed" })) {
    theirs.on(their, () => heard[0].push(our));
    ours.on(our, () => heard[1].push(our));
  }
  await call(fail);
  advance(29_999);
  assert.deepEqual(await call(succeed), ["error", "error"]);
  advance(1);
  assert.deepEqual(await call(succeed), ["good", "good"]);
  assert.deepEqual(heard, Array(2).fill(["opened", "half_opened", "closed"]));

  theirs.open();
  ours.trip();
  assert.deepEqual(open(), [true, true]);
  theirs.close();
  ours.reset();
  assert.deepEqual(open(), [false, false]);
});

test("a call over the capacity is a failure only in opossum", async (t) => {
  const { theirs, ours, call } = pair(t, { capacity: 1 }, { maxConcurrent: 1 });
  call(hang);
  assert.deepEqual(await call(succeed), ["error", "error"]);
  assert.deepEqual([theirs.stats.failures, ours.snapshot().failures], [1, 0]);
});

test("a filtered error is a success only in opossum", async (t) => {
  const { theirs, ours, call, open } = pair(t, { errorFilter: () => true }, { ignore: [RangeError] });
  assert.deepEqual(await call(fail), ["error", "error"]);
  assert.deepEqual([theirs.stats.successes, ours.snapshot().successes], [1, 0]);
  assert.deepEqual(open(), [false, false]);
});

test("the error is our fallback's first argument and opossum's last", async (t) => {
  const fallback = (...args) => args.map((arg) => arg.name);
  const { theirs, call } = pair(t, {}, { fallback });
  theirs.fallback(fallback);
  assert.deepEqual(await call(fail), [
    ["fail", "RangeError"],
    ["RangeError", "fail"],
  ]);
});

test("when disabled, only ours uses the fallback", async (t) => {
  const { theirs, call, open } = pair(t, { enabled: false }, { mode: "disabled", fallback: "fallback" });
  theirs.fallback(() => "fallback");
  assert.deepEqual(await call(fail), ["error", "fallback"]);
  assert.deepEqual(open(), [false, false]);
});
