// Prints the rows of the performance table for Node, as JSON.
// Each case has a process of its own, in which we and the peer take turns.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { Breaker } from "../../bindings-node/lib/node.js";
import { CASES, compare, median } from "./compare.js";

/** The growth of the whole process, native memory included, and the time, for each of `count` idle breakers. */
function create(count) {
  const breakers = [];
  const add = () => {
    const breaker = new Breaker(`breaker ${breakers.length}`);
    breaker.executeSync(() => 1);
    breakers.push(breaker);
  };
  const size = () => {
    gc();
    return process.memoryUsage.rss();
  };
  for (let i = 0; i < 10_000; i++) add();
  const [before, began] = [size(), performance.now()];
  for (let i = 0; i < count; i++) add();
  const [time, bytes] = [performance.now() - began, size() - before];
  assert.ok(!process.getActiveResourcesInfo().includes("Timeout") && breakers.length > count);
  const of = `of ${count.toLocaleString("en")}`;
  return [
    { case: `memory of one idle breaker ${of}`, value: bytes / count, unit: "bytes" },
    { case: `creating one breaker ${of}`, value: (time / count) * 1000, unit: "µs" },
  ];
}

const node = (args, env) => JSON.parse(execFileSync(process.execPath, args, { env: { ...process.env, ...env } }));

function importTime(engine) {
  const script = "const began = performance.now(); require('libbreaker'); console.log(performance.now() - began)";
  const times = Array.from({ length: 7 }, () => node(["-e", script], { LIBBREAKER_ENGINE: engine }));
  return { case: `import, ${engine} engine`, value: median(times), unit: "ms" };
}

const [job] = process.argv.slice(2);
if (job) {
  console.log(JSON.stringify(job in CASES ? await compare(job) : create(Number(job))));
  // opossum's timer would keep the process alive.
  process.exit();
}
// A small young generation keeps the collector's own reserve out of the memory rows.
const flags = (job) => (job in CASES ? [] : ["--expose-gc", "--max-semi-space-size=1"]);
const rows = [...Object.keys(CASES), "10000", "100000"].flatMap((job) =>
  node([...flags(job), import.meta.filename, job]),
);
rows.push(importTime("napi"), importTime("wasm"));
console.log(
  JSON.stringify(
    rows.map((row) => ({ host: "Node", ...row })),
    null,
    1,
  ),
);
