import assert from "node:assert/strict";
import { test } from "node:test";
import { engine } from "libbreaker";
import { inProcess } from "./helpers.js";

const flags = ["--expose-gc", "--max-semi-space-size=4"];

/** Once the first half of the runs has warmed it up, a process must grow by less than `limit` bytes for each. */
async function assertFlat(prepare, runs, limit) {
  const main = `async (lib) => {
    const step = (${prepare})(lib);
    const sizes = [];
    for (let run = 1; run <= ${runs}; run++) {
      step(run);
      // Left to the collector's own pace, the backlog of finalizers would set the peak, and the machine's load that.
      if (run % 5000 === 0) {
        gc();
        for (let turn = 0; turn < 5; turn++) await new Promise(setImmediate);
      }
      if (run % ${runs / 10} === 0) sizes.push(process.memoryUsage.rss());
    }
    return Math.min(...sizes.slice(8)) - Math.max(...sizes.slice(0, 5));
  }`;
  const growth = (await inProcess(main, { flags })) / (runs / 2);
  assert.ok(growth < limit, `grew by ${growth} bytes a run`);
}

// A breaker that leaked would cost several hundred bytes, and a type about a hundred.
const RUNS = Number(process.env.MEMORY_RUNS ?? 200_000);

test("distinct names leave memory flat past maxBreakers", async () => {
  const prepare = ({ Registry }) => {
    const registry = new Registry();
    return (run) => registry.get(`name ${run}`).executeSync(() => 1);
  };
  await assertFlat(prepare, RUNS, 60);
});

test("distinct names bring on collections at a steady pace, with no call of gc", async () => {
  const main = `async ({ Registry }) => {
    const registry = new Registry();
    const samples = [];
    let most = 0;
    for (let run = 0; run < 300_000; run++) {
      const breaker = registry.get(String(run));
      if (run % 1000) continue;
      samples.push(new WeakRef(breaker));
      await new Promise(setImmediate);
      if (run % 10_000 === 0) most = Math.max(most, samples.filter((ref) => ref.deref()).length * 1000);
    }
    return most;
  }`;
  const uncollected = await inProcess(main);
  assert.ok(uncollected < 90_000, `${uncollected} breakers were alive at once`);
});

test("a dropped breaker frees its memory, even with a listener that refers to it", async () => {
  const prepare = ({ Breaker }) => {
    return () => {
      const breaker = new Breaker("dropped", { windowCalls: 100 });
      breaker.on("opened", () => breaker.reset());
      breaker.start();
    };
  };
  await assertFlat(prepare, RUNS, 60);
});

test("a log guard stays bounded under a million types", async () => {
  const prepare = ({ LogGuard }) => {
    const guard = new LogGuard();
    return (run) => guard.shouldLog(`Type${run}`);
  };
  await assertFlat(prepare, 1_000_000, 30);
});

// Only the addon has a fleet.
if (engine === "napi") {
  test("a dropped breaker that the fleet still holds is not taken for a newer one", async () => {
    const main = async ({ Registry }) => {
      // A store that never answers, so that the fleet's thread holds on to its breakers.
      const server = (await import("node:net")).createServer((socket) => socket.unref()).unref();
      await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
      const fleet = new Registry({ store: `redis://127.0.0.1:${server.address().port}`, maxBreakers: 1 });
      let collected = false;
      const finalizer = new FinalizationRegistry(() => (collected = true));
      (() => {
        const dropped = fleet.get("dropped");
        fleet.get("kept");
        dropped.start().success();
        finalizer.register(dropped);
      })();
      // The library's own finalizer may run a few turns after this one.
      for (let turns = 0; turns < 5; turns += collected)
        await new Promise((resolve) => setImmediate(() => resolve(gc())));
      const other = new Registry();
      other.get("stranger");
      return Object.keys(fleet.snapshot().breakers);
    };
    assert.deepEqual(await inProcess(main, { flags }), ["kept"]);
  });
}

test("a dropped permit gives its slot back", async () => {
  const main = async ({ Breaker }) => {
    const breaker = new Breaker("slots", { maxConcurrent: 1 });
    (() => void breaker.start())();
    while (breaker.snapshot().inFlight) await new Promise((resolve) => setImmediate(() => resolve(gc())));
    return [breaker.snapshot().ignored, breaker.executeSync(() => "admitted")];
  };
  assert.deepEqual(await inProcess(main, { flags }), [1, "admitted"]);
});

test("a dropped stream gives its slot back, and its source is closed", async () => {
  const main = async ({ Breaker }) => {
    const breaker = new Breaker("slots", { maxConcurrent: 1 });
    let closed = false;
    const items = breaker.wrap(async function* () {
      try {
        yield* [1, 2];
      } finally {
        closed = true;
      }
    });
    const collect = () => new Promise((resolve) => setImmediate(() => resolve(gc())));
    const held = [items()];
    await held[0].next();
    for (let turn = 0; turn < 5; turn++) await collect();
    const whileHeld = breaker.snapshot().inFlight;
    held.pop();
    while (!closed) await collect();
    return [whileHeld, breaker.snapshot().ignored, breaker.executeSync(() => "admitted")];
  };
  assert.deepEqual(await inProcess(main, { flags }), [1, 1, "admitted"]);
});

test("the failure that opened a circuit is let go of when it closes", async () => {
  const main = async ({ Breaker }) => {
    const breaker = new Breaker("cause", { consecutiveFailures: 1 });
    const failure = new WeakRef(new Error("down"));
    breaker.start().failure(failure.deref());
    const isKept = async () => {
      for (let turn = 0; turn < 5; turn++) await new Promise((resolve) => setImmediate(() => resolve(gc())));
      return !!failure.deref();
    };
    return [await isKept(), breaker.reset() ?? (await isKept())];
  };
  assert.deepEqual(await inProcess(main, { flags }), [true, false]);
});
