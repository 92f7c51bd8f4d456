// Three members each keep 5,000 healthy breakers busy, and call one that always fails.
// It prints the most probes that ran at once, out of four.
import { setTimeout as sleep } from "node:timers/promises";
import { Registry } from "libbreaker";

const members = [0, 1, 2].map(() => Registry.load(process.env.CONFIG));
const healthy = members.flatMap((member) => Array.from({ length: 5000 }, (_, index) => member.get(`host${index}`)));
const failing = members.map((member) => member.get("api"));
setInterval(() => {
  for (const breaker of healthy) breaker.executeSync(() => {});
}, 500);
await sleep(1500);

failing[0].trip();
while (failing.some((breaker) => breaker.state === "closed")) await sleep(5);
let [running, most, probes] = [0, 0, 0];
async function probe() {
  most = Math.max(most, ++running);
  await sleep(200);
  running--;
  probes++;
  throw new Error("down");
}
for (const breaker of failing) setInterval(() => breaker.tryExecute(probe), 20);
while (probes < 4) await sleep(20);
console.log(String(most));
process.exit();
