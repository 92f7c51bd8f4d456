// What the scenarios cannot show of injected failures and delays.
import assert from "node:assert/strict";
import { test } from "node:test";
import { BreakerError, InjectedError, TimeoutError } from "libbreaker";
import { assertCounts, assertHas, deferred, record, rig } from "./helpers.js";

const never = () => assert.fail("the target ran");
const raise = ({ error }) => Promise.reject(error);

for (const [form, call] of Object.entries({
  execute: (breaker) => breaker.execute(never),
  executeSync: (breaker) => breaker.executeSync(never),
  tryExecute: (breaker) => breaker.tryExecute(never).then(raise),
  tryExecuteSync: (breaker) => raise(breaker.tryExecuteSync(never)),
  wrap: (breaker) => breaker.wrap(never)(),
  executeMethod: (breaker) => breaker.executeMethod({ never }, "never"),
  stream: (breaker) => breaker.stream(never).next(),
  "a sync generator": (breaker) =>
    breaker
      .executeSync(function* () {
        yield never();
      })
      .next(),
})) {
  test(`${form} gets an InjectedError, after its retries`, async () => {
    const { breaker } = rig({ injectFailureRate: 1, retries: 2, retryDelay: 0 });
    const error = await (async () => call(breaker))().catch((error) => error);
    assert.ok(error instanceof InjectedError && error instanceof BreakerError);
    assertHas(error, { name: "InjectedError", code: "ERR_BREAKER_INJECTED", breaker: "test" });
    assert.match(error.message, /^breaker "test" injected this failure/);
    assertHas(error.breakerInfo, { status: "failed", attempts: 3 });
    assertCounts(breaker, { injectedFailures: 3, failures: 3, inFlight: 0 });
  });
}

test("ignore, retryIf, the fallback and the next rejection see it", async () => {
  const ignoring = rig({ injectFailureRate: 1, ignore: [InjectedError] }).breaker;
  await assert.rejects(ignoring.execute(never, { fallback: 0 }), InjectedError);
  assertCounts(ignoring, { ignored: 1, failures: 0 });

  const retryIf = (error) => !(error instanceof InjectedError);
  const { breaker } = rig({ injectFailureRate: 1, retries: 2, retryIf, consecutiveFailures: 1 });
  const error = await breaker.execute(never, { fallback: (error) => error });
  assert.equal(error.breakerInfo.attempts, 1);
  assert.equal((await breaker.tryExecute(never)).error.cause, error);
});

test("events mark it", async () => {
  const { breaker, advance } = rig({ injectFailureRate: 1, injectDelay: 50 });
  const events = record(breaker, ["injected", "failure"]);
  const call = breaker.tryExecute(never);
  await advance(50);
  assert.deepEqual(events, [
    { kind: "injected", breaker: "test", delay: 50, fails: true },
    { kind: "failure", breaker: "test", duration: 50, timedOut: false, injected: true, error: (await call).error },
  ]);
});

test("a stream waits out a delay, or times out in it and falls back", async () => {
  const { breaker, advance } = rig({ injectDelay: 200 });
  async function* source({ remaining }) {
    yield remaining;
  }
  const steps = [300, 100].map((timeout) =>
    breaker.stream(source, { timeout, fallback: (error) => [error instanceof TimeoutError] }).next(),
  );
  await advance(100);
  await advance(100);
  assert.deepEqual(
    (await Promise.all(steps)).map(({ value }) => value),
    [100, true],
  );
  assertCounts(breaker, { timeouts: 1, injectedDelays: 2 });
});

test("a stream can be left in its delay", async () => {
  const { breaker, advance } = rig({ injectDelay: 200 });
  const items = breaker.stream(never);
  const step = items.next();
  await items.return();
  await advance(200);
  assert.equal((await step).done, true);
  assertCounts(breaker, { ignored: 1, inFlight: 0 });
});

test("the sync forms get no delay", () => {
  const { breaker } = rig({ injectDelay: "1h" });
  assert.equal(breaker.tryExecuteSync(() => 1).value, 1);
  assertCounts(breaker, { injectedDelays: 0 });
});

test("a hedge that gets a failure or a delay leaves the first attempt running", async () => {
  for (const trouble of [{ injectFailureRate: 1 }, { injectDelay: 50, injectFailureRate: 1 }, { injectDelay: 500 }]) {
    const { breaker, advance } = rig({ hedgeAfter: 100 });
    const first = deferred();
    const call = breaker.tryExecute(({ attempt, signal }) =>
      attempt > 1 ? never() : first.promise.then(() => signal),
    );
    breaker.configure(trouble);
    for (let step = 0; step < 2; step++) await advance(100);
    first.resolve();
    assert.equal((await call).value.aborted, false);
    assertCounts(breaker, { hedges: 1, successes: 1, failures: trouble.injectFailureRate ?? 0, inFlight: 0 });
  }
});
