// The same as busy_member.py, in Node. Usage: node --expose-gc busy_member.mjs CONFIG NAME,NAME...
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Registry } from "libbreaker";

const TOTALS = "successes failures timeouts ignored hedges injected_failures injected_delays in_flight queued";

const registry = Registry.load(process.argv[2]);
const breakers = process.argv[3].split(",").map((name) => registry.get(name));
const counts = { attempts: 0, values: 0, targets_run: 0 };
const effects = new Set();
let down = false;
let stopped = false;

function note(option, tookEffect) {
  if (tookEffect && !effects.has(option)) {
    effects.add(option);
    console.log(`event ${option}`);
  }
}

registry.on("store_error", () => console.log("event store_error"));
registry.on("rejected", ({ dryRun }) => note("dry_run", dryRun));
registry.on("hedge", ({ attempt }) => note("hedges", attempt === 5));
registry.on("retry", ({ delay }) => note("retry_factor", delay === 3));
registry.on("opened", ({ rule }) => note("adaptive_circuit", rule === "failure_score"));

async function keepCalling(breaker) {
  for (let number = 0; !stopped; number++) {
    const result = await breaker.tryExecute(async (context) => {
      counts.targets_run++;
      if (down) throw new Error("down");
      if (number % 50 === 0 && context.attempt < 5) await sleep(100, undefined, { signal: context.signal });
    });
    counts.attempts += result.attempts;
    if (result.status === "ok") counts.values++;
    await sleep(5);
  }
}

const callers = Promise.all(breakers.map(keepCalling));
for await (const command of createInterface({ input: process.stdin })) {
  if (command === "states") {
    console.log(breakers.map((breaker) => breaker.state).join(" "));
  } else if (command === "ready") {
    // Memory is measured after this, so garbage must not count as growth.
    gc();
    console.log(String(await registry.ready()));
  } else if (command === "call") {
    console.log(breakers.map((breaker) => breaker.tryExecuteSync(() => {}).status).join(" "));
  } else if (command === "stop") {
    stopped = true;
    await callers;
    for (const name of TOTALS.split(" ")) {
      const field = name.replace(/_(.)/, (_, letter) => letter.toUpperCase());
      counts[name] = breakers.reduce((sum, breaker) => sum + breaker.snapshot()[field], 0);
    }
    console.log(JSON.stringify(counts));
  } else {
    down = command === "down";
    console.log(command);
  }
}
