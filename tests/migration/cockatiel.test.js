// The manual's table for cockatiel, row by row, with both libraries on fake time.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as turn } from "node:timers/promises";
import { Breaker, CircuitOpenError, ManualClock } from "libbreaker";
import * as cockatiel from "../../bench/node/node_modules/cockatiel/dist/index.js";

const { ConsecutiveBreaker, CountBreaker, ExponentialBackoff, SamplingBreaker, handleAll } = cockatiel;
const succeed = async () => "good";
const fail = () => Promise.reject(new RangeError("down"));
const hang = () => new Promise(() => {});
const circuit = (options, policy = handleAll) =>
  cockatiel.circuitBreaker(policy, { halfOpenAfter: 1000, breaker: new ConsecutiveBreaker(1), ...options });
const doubling = (maxDelay) =>
  new ExponentialBackoff({ initialDelay: 1000, maxDelay, generator: cockatiel.noJitterGenerator });

/** `call` runs a target through both, and gives what each has answered so far. */
function pair(t, theirs, ourOptions) {
  t.mock.timers.reset();
  t.mock.timers.enable({ apis: ["setTimeout", "Date"] });
  const clock = new ManualClock();
  const ours = new Breaker("ours", { clock, failingFor: "off", openFor: "1s", ...ourOptions });
  return {
    ours,
    async call(target) {
      const answers = ["waiting", "waiting"];
      for (const [side, library] of [theirs, ours].entries()) {
        const answer = library.execute((context) => target(context, side)).catch(() => "error");
        answer.then((value) => answers.splice(side, 1, value));
      }
      await turn();
      return answers;
    },
    open: () => [theirs.state === cockatiel.CircuitState.Open, ours.state === "open"],
    async advance(ms) {
      t.mock.timers.tick(ms);
      clock.advance(ms);
      await turn();
    },
  };
}

const rules = {
  ConsecutiveBreaker: [() => new ConsecutiveBreaker(4), { consecutiveFailures: 4 }],
  SamplingBreaker: [
    () => new SamplingBreaker({ threshold: 0.5, duration: 2000, minimumRps: 2 }),
    { failureRate: 0.5, window: "2s", minCalls: 4 },
  ],
  CountBreaker: [
    () => new CountBreaker({ threshold: 0.5, size: 6, minimumNumberOfCalls: 4 }),
    { failureRate: 0.5, windowCalls: 6, minCalls: 4 },
  ],
};
for (const [name, [rule, options]] of Object.entries(rules)) {
  test(`${name} opens on the same failure, and then has its own error`, async (t) => {
    const theirs = circuit({ breaker: rule() });
    const { ours, call, open } = pair(t, theirs, options);
    for (const opens of [false, false, false, true]) {
      await call(fail);
      assert.deepEqual(open(), [opens, opens]);
    }
    await assert.rejects(theirs.execute(succeed), cockatiel.BrokenCircuitError);
    await assert.rejects(ours.execute(succeed), CircuitOpenError);
  });

  if (options.failureRate) {
    test(`${name} needs more than the threshold`, async (t) => {
      const { call, open } = pair(t, circuit({ breaker: rule() }), options);
      for (const target of [succeed, succeed, fail, fail]) await call(target);
      assert.deepEqual(open(), [false, true]);
    });
  }
}

test("the open period doubles up to the same limit", async (t) => {
  const theirs = circuit({ halfOpenAfter: doubling(3000) });
  const { call, advance } = pair(t, theirs, { consecutiveFailures: 1, openForMax: "3s" });
  for (const period of [1000, 2000, 3000, 3000]) {
    await call(fail);
    await advance(period - 1);
    assert.deepEqual(await call(succeed), ["error", "error"]);
    await advance(1);
  }
  assert.deepEqual(await call(succeed), ["good", "good"]);
});

test("the formula for halfOpenSampling gives the same verdict on every run of probes", async (t) => {
  const calls = 4;
  for (const threshold of [0, 0.25, 0.4, 0.5, 0.9]) {
    const reopenAfter = Math.floor(calls * threshold) + 1;
    const options = { consecutiveFailures: 1, probes: calls, reopenAfter, closeAfter: calls - reopenAfter + 1 };
    for (let failing = 0; failing < 2 ** calls; failing++) {
      const { ours, call, open, advance } = pair(t, circuit({ halfOpenSampling: { calls, threshold } }), options);
      await call(fail);
      await advance(1000);
      let verdict = "half_open";
      for (let probe = 0; probe < calls; probe++) {
        await call((failing >> probe) & 1 ? fail : succeed);
        if (verdict === "half_open") verdict = ours.state;
      }
      assert.equal(verdict, open()[0] ? "open" : "closed");
    }
  }
});

test("a call beside a probe waits only in cockatiel", async (t) => {
  const { call, advance } = pair(t, circuit(), { consecutiveFailures: 1 });
  await call(fail);
  await advance(1000);
  await call(hang);
  assert.deepEqual(await call(succeed), ["waiting", "error"]);
});

test("retries come at the same times", async (t) => {
  const theirs = cockatiel.retry(handleAll, { maxAttempts: 3, backoff: doubling(3000) });
  const options = { retries: 3, retryDelay: "1s", retryFactor: 2, retryDelayMax: "3s", retryJitter: 0 };
  const { call, advance } = pair(t, theirs, options);
  const times = [[], []];
  await call((_, side) => fail(times[side].push(Date.now())));
  for (let step = 0; step < 20; step++) await advance(500);
  assert.deepEqual(times, Array(2).fill([0, 1000, 3000, 6000]));
});

test("a timeout ends the call and aborts its signal", async (t) => {
  const { call, advance } = pair(t, cockatiel.timeout(1000, cockatiel.TimeoutStrategy.Aggressive), { timeout: "1s" });
  const signals = [];
  const answers = await call(({ signal }) => hang(signals.push(signal)));
  await advance(999);
  assert.deepEqual(answers, ["waiting", "waiting"]);
  await advance(1);
  assert.deepEqual([...answers, ...signals.map((signal) => signal.aborted)], ["error", "error", true, true]);
});

test("a bulkhead runs, queues and rejects the same calls", async (t) => {
  const { call } = pair(t, cockatiel.bulkhead(2, 1), { maxConcurrent: 2, maxQueue: 1 });
  const started = [0, 0];
  for (const answer of ["waiting", "waiting", "waiting", "error"]) {
    assert.deepEqual(await call((_, side) => hang(started[side]++)), [answer, answer]);
  }
  assert.deepEqual(started, [2, 2]);
});

test("ignore is the opposite of handleType, and failIf is handleWhenResult", async (t) => {
  const bad = (value) => value === "bad";
  const theirs = circuit({}, cockatiel.handleType(TypeError).orWhenResult(bad));
  const ignore = (error) => !(error instanceof TypeError);
  const { call, open } = pair(t, theirs, { consecutiveFailures: 1, ignore, failIf: bad });
  await call(fail);
  assert.deepEqual(open(), [false, false]);
  assert.deepEqual(await call(async () => "bad"), ["bad", "bad"]);
  assert.deepEqual(open(), [true, true]);
});

test("isolating outlasts the open period", async (t) => {
  const theirs = circuit();
  theirs.isolate();
  const { call, advance } = pair(t, theirs, { mode: "force_open" });
  await advance(60_000);
  assert.deepEqual(await call(succeed), ["error", "error"]);
});
