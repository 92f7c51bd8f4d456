import assert from "node:assert/strict";
import { test } from "node:test";
import { inProcess } from "./helpers.js";

const flags = ["--expose-gc", "--max-semi-space-size=4"];

/** The bytes by which a process grows for each run of `step`, once the first half of the runs has warmed it up. */
async function growth(prepare, runs) {
  const main = `async (lib) => {
    const step = (${prepare})(lib);
    const sizes = [];
    for (let run = 1; run <= ${runs}; run++) {
      step(run);
      if (run % 10_000 === 0) await new Promise(setImmediate);
      if (run % ${runs / 10} === 0) {
        gc();
        await new Promise((resolve) => setTimeout(resolve, 20));
        sizes.push(process.memoryUsage.rss());
      }
    }
    return Math.min(...sizes.slice(8)) - Math.max(...sizes.slice(0, 5));
  }`;
  return (await inProcess(main, { flags })) / (runs / 2);
}

// A breaker that leaked would cost several hundred bytes, and a type about a hundred.
const RUNS = Number(process.env.MEMORY_RUNS ?? 200_000);

test("distinct names leave memory flat past maxBreakers", async () => {
  const prepare = ({ Registry }) => {
    const registry = new Registry();
    return (run) => registry.get(`name ${run}`).executeSync(() => 1);
  };
  assert.ok((await growth(prepare, RUNS)) < 150);
});

test("a dropped breaker frees its memory, even with a listener that refers to it", async () => {
  const prepare = ({ Breaker }) => {
    return () => {
      const breaker = new Breaker("dropped", { windowCalls: 100 });
      breaker.on("opened", () => breaker.reset());
      breaker.start();
    };
  };
  assert.ok((await growth(prepare, RUNS)) < 150);
});

test("a log guard stays bounded under a million types", async () => {
  const prepare = ({ LogGuard }) => {
    const guard = new LogGuard();
    return (run) => guard.shouldLog(`Type${run}`);
  };
  assert.ok((await growth(prepare, 1_000_000)) < 30);
});

test("a dropped permit gives its slot back", async () => {
  const main = async ({ Breaker }) => {
    const breaker = new Breaker("slots", { maxConcurrent: 1 });
    (() => void breaker.start())();
    while (breaker.snapshot().inFlight) await new Promise((resolve) => setImmediate(() => resolve(gc())));
    return [breaker.snapshot().ignored, breaker.executeSync(() => "admitted")];
  };
  assert.deepEqual(await inProcess(main, { flags }), [1, "admitted"]);
});
