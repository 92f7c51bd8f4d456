// Calls a URL through a breaker, once for each line of input, and prints what happened.
import { createInterface } from "node:readline";
import { Breaker, CircuitOpenError } from "libbreaker";

const breaker = new Breaker("demo", { consecutiveFailures: 3, openFor: "2s" });
const story = [];
for (const kind of ["opened", "half_opened", "closed"]) breaker.on(kind, () => story.push(kind));

async function call({ signal }) {
  const response = await fetch(process.argv[2], { signal });
  await response.text();
  story.push(response.status);
  if (!response.ok) throw new Error(response.statusText);
}

function fallback(error) {
  story.push(error instanceof CircuitOpenError ? "rejected, fallback" : "fallback");
}

for await (const _ of createInterface({ input: process.stdin })) {
  await breaker.execute(call, { fallback });
  console.log(story.splice(0).join(", "));
}
