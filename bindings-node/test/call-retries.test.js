// A call's own retries, and a command's.
import assert from "node:assert/strict";
import { test } from "node:test";
import { ConfigError, ManualClock, Registry } from "libbreaker";
import { assertCounts, boom, rig } from "./helpers.js";

test("every form takes them", async () => {
  const { breaker } = rig({ retryDelay: 0, retryBudget: "off", failureRate: "off" });
  const options = { retries: 2 };
  assert.equal(breaker.tryExecuteSync(boom, options).attempts, 3);
  assert.equal((await breaker.tryExecute(boom, options)).attempts, 3);
  await assert.rejects(breaker.wrap(boom, options)(), /boom/);
  await assert.rejects(breaker.executeMethod({ boom }, "boom", [], options), /boom/);
  await assert.rejects(breaker.stream(boom, options).next(), /boom/);
  assertCounts(breaker, { retries: 10 });
});

test("retryIf is asked about them, and null leaves the breaker's", () => {
  const { breaker } = rig({ retryIf: () => true });
  assert.equal(breaker.tryExecuteSync(boom, { retries: 1 }).attempts, 2);
  assert.equal(breaker.tryExecuteSync(boom, { retries: null }).attempts, 1);
});

test("a call's come before its command's, and those before the breaker's", () => {
  const config = { breakers: { db: { retries: 1, commands: { write: { retries: 0 } } } } };
  const breaker = new Registry(config, { clock: new ManualClock() }).get("db");
  const attempts = (options) => breaker.tryExecuteSync(boom, options).attempts;
  assert.deepEqual([{}, { command: "write" }, { command: "write", retries: 2 }].map(attempts), [2, 1, 3]);
});

test("what is no count is refused before the call begins", async () => {
  const { breaker } = rig();
  const refusal = (error) =>
    error instanceof ConfigError && error.breaker === "test" && /retries.*whole number/.test(error.message);
  for (const retries of [-1, 1.5, Number.NaN, Infinity, 2 ** 32, "many", true, {}]) {
    await assert.rejects(breaker.execute(boom, { retries }), refusal);
    assert.throws(() => breaker.wrap(boom, { retries }), refusal);
  }
  assertCounts(breaker, { failures: 0 });
});
