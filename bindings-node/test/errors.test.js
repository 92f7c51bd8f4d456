import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { Breaker, BreakerError, CircuitOpenError, Registry, TimeoutError } from "libbreaker";
import { assertCounts, assertHas, boom, hang, rig } from "./helpers.js";

const raising = (error) => () => {
  throw error;
};
const errorOf = async (action) => {
  try {
    await action();
  } catch (error) {
    return error;
  }
};
const asJson = (error) => JSON.parse(JSON.stringify(error));

test("a rejection's cause is the failure that last opened the circuit", async () => {
  const { breaker, advance } = rig({ consecutiveFailures: 2, openJitter: 0, timeout: 100 });
  const cause = () => breaker.tryExecuteSync(assert.fail).error.cause;
  const errors = [1, 2].map(() => breaker.tryExecuteSync(boom).error);
  assert.equal(cause(), errors[1]);
  assert.equal((await errorOf(() => breaker.start())).cause, errors[1]);
  await advance("5s");
  breaker.tryExecute(hang);
  await advance(100);
  assert.ok(cause() instanceof TimeoutError);
  breaker.trip();
  assert.ok(!("cause" in breaker.tryExecuteSync(assert.fail).error));
});

test("each error has its code and its breaker, also as JSON", async () => {
  const full = rig({ maxConcurrent: 1 }).breaker;
  const permit = full.start();
  const cases = [
    ["OPEN", () => rig({ mode: "force_open" }).breaker.start()],
    ["REJECTED", () => full.start()],
    ["TIMEOUT", () => full.execute(hang, { timeout: 0 })],
    ["FAILED_RESULT", () => rig({ failIf: () => true }).breaker.execute(() => 1, { fallback: (it) => raising(it)() })],
    ["CONFIG", () => rig({ retries: -1 })],
    ["CONFIG", () => new Registry().get("test", { ignore: 1 })],
    ["CONFIG", () => full.configure({ retries: -1 })],
    ["CONFIG", () => full.trip("soon")],
    ["CONFIG", () => full.execute(hang, { timeout: "soon" })],
    ["CONFIG", () => new Registry({ unknown: 1 }), null],
  ];
  for (const [code, action, breaker = "test"] of cases) {
    const error = await errorOf(action);
    const expected = { name: error.constructor.name, message: error.message, code: `ERR_BREAKER_${code}`, breaker };
    assert.ok(error instanceof BreakerError);
    assertHas(error, expected);
    assertHas(asJson(error), expected);
  }
  permit.ignore();
});

test("a rejection's JSON has its fields, and of its cause only what names it", () => {
  const { breaker } = rig({ consecutiveFailures: 1, openJitter: 0 });
  const failure = Object.assign(new Error("refused"), { code: "ECONNREFUSED", headers: { authorization: "secret" } });
  failure.request = { failure };
  breaker.start().failure(failure);
  const { error } = breaker.tryExecuteSync(assert.fail);
  const cause = { name: "Error", message: "refused", code: "ECONNREFUSED" };
  assertHas(asJson(error), { reason: "open", retryAfter: 5000, breakerInfo: error.breakerInfo, cause });
});

test("a failed value never makes JSON.stringify throw", async () => {
  const { breaker } = rig({ failIf: () => true });
  const cycle = {};
  cycle.self = cycle;
  const valueInJson = (value) => asJson(breaker.tryExecuteSync(() => value).error).value;
  assert.deepEqual([{ id: 1n }, cycle, { toJSON: boom }].map(valueInJson), [{ id: "1" }, null, null]);
});

test("ignore and retryIf see through an AggregateError whose members all match", () => {
  const all = (...members) => new AggregateError(members);
  const endless = all(new RangeError());
  endless.errors.push(endless);
  const foreign = runInNewContext("(member) => new AggregateError([member])");
  const cases = [
    [all(new RangeError(), all(new RangeError())), true],
    [foreign(new RangeError()), true],
    [all(new RangeError(), new TypeError()), false],
    [all(), false],
    [endless, false],
    [Object.assign(new Error(), { errors: [new RangeError()] }), false],
  ];
  for (const [error, matches] of cases) {
    const ignoring = rig({ ignore: [RangeError] }).breaker;
    assert.equal(ignoring.tryExecuteSync(raising(error)).error, error);
    assertCounts(ignoring, { ignored: +matches, failures: +!matches });
    const retrying = rig({ retries: 1, retryIf: (it) => it instanceof RangeError }).breaker;
    assert.equal(retrying.tryExecuteSync(raising(error)).attempts, 1 + matches);
  }
  const { breaker } = rig({ ignore: [AggregateError] });
  breaker.tryExecuteSync(raising(all(new TypeError())));
  assertCounts(breaker, { ignored: 1 });
});

test("another breaker's rejection is not counted, and goes on naming that breaker", async () => {
  const inner = new Breaker("inner", { mode: "force_open" });
  const { breaker } = rig({ consecutiveFailures: 1, retries: 1, retryDelay: 0, retryBudget: "off" });
  for (const target of [() => inner.execute(assert.fail), () => inner.start()]) {
    const { error, attempts } = await breaker.tryExecute(target);
    assert.deepEqual([error.breaker, attempts], ["inner", 2]);
    assertHas(error.breakerInfo, { breaker: "inner", status: "rejected", attempts: 0 });
    breaker.start().failure(error);
    assert.equal(await breaker.execute(target, { fallback: "cached" }), "cached");
  }
  await breaker.tryExecute(() => Promise.any([inner.execute(assert.fail), inner.execute(assert.fail)]));
  assertCounts(breaker, { state: "closed", failures: 0, ignored: 12 });
});

test("an error that only has a rejection's code is a failure", () => {
  const { breaker } = rig();
  breaker.tryExecuteSync(raising(asJson(new CircuitOpenError("from another service"))));
  assertCounts(breaker, { failures: 1 });
});
