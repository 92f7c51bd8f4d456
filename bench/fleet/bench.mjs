// Prints the nanoseconds of a healthy call with the store at this URL, and with none.
import { setImmediate as yieldToLoop } from "node:timers/promises";
import { Registry } from "libbreaker";

const registries = [new Registry({ store: process.argv[2] }), new Registry()];
const target = async () => 1;

async function time(breaker) {
  const start = performance.now();
  for (let batch = 0; batch < 100; batch++) {
    for (let call = 0; call < 10_000; call++) await breaker.execute(target);
    // The store's news arrives through the event loop, and is part of the cost.
    await yieldToLoop();
  }
  return performance.now() - start;
}

const times = [[], []];
for (let round = 0; round < 9; round++) {
  for (const [index, registry] of registries.entries()) times[index].push(await time(registry.get("bench")));
}
console.log(JSON.stringify(times.map((each) => each.sort((a, b) => a - b)[4])));
