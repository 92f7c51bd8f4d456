// The same as member.py, in Node. Usage: node member.mjs CONFIG NAME
import { createInterface } from "node:readline";
import { Registry } from "libbreaker";

const [config, name] = process.argv.slice(2);
const registry = Registry.load(config);
for (const kind of ["opened", "closed", "store_error"]) {
  registry.on(kind, () => console.log(`event ${kind}`));
}
const breaker = registry.get(name);

async function get(url) {
  const response = await fetch(url);
  await response.text();
  if (!response.ok) throw new Error(`status ${response.status}`);
}

for await (const line of createInterface({ input: process.stdin })) {
  const [command, url] = line.split(" ");
  if (command === "call") {
    console.log((await breaker.tryExecute(() => get(url))).status);
  } else if (command === "ready") {
    console.log(String(await registry.ready()));
  } else {
    if (command === "trip") breaker.trip();
    if (command === "reset") breaker.reset();
    console.log(breaker.state);
  }
}
