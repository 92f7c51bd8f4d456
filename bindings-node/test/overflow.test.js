import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as lib from "libbreaker";
import { assertCounts, hang, inProcess, rig, settle } from "./helpers.js";
import { nearTheEnd, SETUPS, survive, USES } from "./overflow.js";

// A listener that runs out of stack is warned of.
process.emitWarning = () => {};

/** Downwards, so that the code is compiled by the time that it has little stack. */
const HEIGHTS = [2000, 1000, 500, 200, 100, 50, ...Array.from({ length: 40 }, (_, index) => 40 - index)];

for (const setup of Object.keys(SETUPS)) {
  describe(`with ${setup}, a stack overflow costs only`, () => {
    for (const use of Object.keys(USES)) test(use, async () => assert.ok((await survive(lib, setup, use)) > 0));
  });
}

test("calls nested until the stack ends give back every slot", () => {
  const { breaker } = rig({ maxConcurrent: 100_000, mode: "force_closed" });
  const nest = () => breaker.executeSync(nest);
  for (let padding = 0; padding < 20; padding++) {
    assert.throws(() => nest(...Array(padding)), RangeError);
    assertCounts(breaker, { inFlight: 0 });
  }
});

test("an overflow has no duration handed in twice", () => {
  const registry = new lib.Registry({ defaults: { histogram: true } }, { clock: new lib.ManualClock() });
  const breaker = registry.get("deep");
  for (let height = 200; height > 0; height--) {
    breaker.executeSync(() => 1);
    nearTheEnd(() => breaker.state, height % 8, { [height]: true });
  }
  assert.match(registry.prometheus(), /duration_seconds_count\S* 200$/m);
});

test("a waiter gets the slot of a settling that overflowed, though no other call comes", async () => {
  let interrupted = 0;
  for (const height of HEIGHTS) {
    const { breaker } = rig({ maxConcurrent: 1, maxQueue: 1 });
    const permit = breaker.start();
    let result;
    breaker.execute(() => (result = "ran"));
    await settle();
    let returned = false;
    nearTheEnd(() => (returned = !permit.success()), 0, { [height]: true });
    await settle();
    if (result && !returned) interrupted++;
    // This does nothing unless the overflow came before the permit could note it.
    permit.success();
    await settle();
    assert.equal(result, "ran");
  }
  assert.ok(interrupted > 0);
});

test("a cancellation that overflows still ends its call, and not as a timeout", async () => {
  const errors = new Set();
  for (const height of HEIGHTS) {
    const { breaker } = rig({ maxConcurrent: 1, maxQueue: 1, timeout: "1s" });
    // Node's own signal would run out of stack before the library does.
    const signal = { addEventListener: (_, listener) => (signal.listener = listener), removeEventListener() {} };
    const calls = [hang, hang].map((target) => breaker.tryExecute(target, { signal }));
    await settle();
    Object.assign(signal, { aborted: true, reason: new Error("gone") });
    const abort = () => signal.listener({ target: signal });
    nearTheEnd(abort, 0, { [height]: true });
    await settle();
    abort();
    for (const { error } of await Promise.all(calls)) errors.add(error.name);
    assertCounts(breaker, { inFlight: 0, queued: 0, timeouts: 0 });
  }
  assert.deepEqual([...errors], ["Error", "RangeError"]);
});

test("overflows on the real clock stop no other timeout, and keep no process alive", async () => {
  const main = async ({ Breaker }) => {
    const { nearTheEnd } = await import("./overflow.js");
    const breaker = new Breaker("timers", { mode: "force_closed" });
    const calls = [];
    let timeout = 10_000_000;
    // A shorter timeout sets the shared timer again, and a longer one does not.
    for (const step of [-1, 1]) {
      const call = () => {
        timeout += step;
        calls[calls.length] = breaker.tryExecute(() => 1, { timeout });
      };
      for (let padding = 0; padding < 8; padding++) nearTheEnd(call, padding, Array(1200).fill(true));
      await Promise.allSettled(calls);
      // The check for pauses stops meanwhile, so that a call must start it again.
      await new Promise((resolve) => setTimeout(resolve, 60));
    }
    return (await breaker.tryExecute(() => new Promise(() => {}), { timeout: 1 })).status;
  };
  assert.equal(await inProcess(main), "timed_out");
});
