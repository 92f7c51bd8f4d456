import assert from "node:assert/strict";
import { test } from "node:test";
import { CircuitOpenError } from "libbreaker";
import { assertCounts, boom, deferred, inProcess, rig, settle } from "./helpers.js";

function halfOpen(options) {
  const made = rig(options);
  made.breaker.trip(10);
  made.clock.advance(10);
  return made;
}

const innerCalls = {
  "at once": (breaker) => breaker.executeSync(() => 1),
  "after a turn of the event loop": (breaker) => settle().then(() => breaker.execute(() => 1)),
  "two deep and side by side": (breaker) =>
    Promise.all([1, 2].map(() => breaker.execute(() => settle().then(() => breaker.execute(() => 1))))),
  "for a permit": (breaker) => settle().then(() => breaker.start().success()),
  "through another breaker's probe": (breaker) =>
    halfOpen().breaker.execute(() => settle().then(() => breaker.execute(() => 1))),
};
for (const [name, inner] of Object.entries(innerCalls)) {
  test(`a call inside its own breaker's probe is part of it: ${name}`, async () => {
    const { breaker } = halfOpen();
    await breaker.execute(() => inner(breaker));
    assertCounts(breaker, { state: "closed", rejected: 0, inFlight: 0 });
  });
}

test("an inner call that fails has failed the probe, even if it is caught", async () => {
  const { breaker } = halfOpen();
  await breaker.execute(() => breaker.tryExecute(boom));
  assertCounts(breaker, { state: "open", rejected: 0, inFlight: 0 });
});

test("a call beside a probe is refused, and so is one that the probe has left behind", async () => {
  const { breaker } = halfOpen();
  const [end, afterwards] = [deferred(), deferred()];
  let leftBehind;
  const probe = breaker.tryExecute(() => {
    leftBehind = afterwards.promise.then(() => breaker.execute(assert.fail));
    return end.promise;
  });
  await assert.rejects(breaker.execute(assert.fail), CircuitOpenError);
  end.reject(new Error("still down"));
  await probe;
  afterwards.resolve();
  await assert.rejects(leftBehind, CircuitOpenError);
});

test("a permit that fails with its own breaker's rejection makes room for the inner call", () => {
  const { breaker } = halfOpen();
  for (let probes = 0; probes < 2; probes++) {
    const permit = breaker.start();
    const { ok, error } = breaker.tryExecuteSync(() => 1);
    if (ok) permit.success();
    else permit.failure(error);
  }
  assertCounts(breaker, { state: "closed", failures: 0 });
});

test("the async context is on only while a probe runs, even if one hangs", async () => {
  const main = async ({ Breaker, ManualClock }) => {
    const { prototype } = (await import("node:async_hooks")).AsyncLocalStorage;
    const used = [];
    for (const name of ["run", "disable"]) {
      const method = prototype[name];
      prototype[name] = function (...args) {
        used.push(name);
        return method.apply(this, args);
      };
    }
    const clock = new ManualClock();
    const breaker = new Breaker("hooks", { clock });
    await breaker.execute(() => 1);
    breaker.trip(10);
    clock.advance(10);
    breaker.execute(() => new Promise(() => {}));
    clock.advance("1min");
    await breaker.execute(() => 1);
    await breaker.execute(() => 1);
    return used;
  };
  assert.deepEqual(await inProcess(main), ["run", "run", "disable"]);
});
