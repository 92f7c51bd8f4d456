// The loopback benchmarks' dependency: a fixed number of workers, and a queue that is served in order of arrival.
// A request keeps its turn when its client gives up. The answer is the milliseconds of work that it took.
import { createServer } from "node:http";
import { seeded } from "./traffic.mjs";

const [workers, latency] = process.argv.slice(2);
const chance = seeded("work");

/** @returns {number} a draw from the normal distribution, by the Box-Muller method */
const normal = () => Math.sqrt(-2 * Math.log(chance())) * Math.cos(2 * Math.PI * chance());

/** @returns {number} */
const drawWork = () => 50 * (latency === "long-tailed" ? Math.exp(1.2 * normal()) : 0.5 + chance());

// Work is booked ahead, so that a timer that fires late delays one answer and takes nothing from the capacity.
/** @type {number[]} */
const freeAt = Array(Number(workers)).fill(0);
let requests = 0;

const server = createServer((_request, response) => {
  requests++;
  const now = performance.now();
  const work = drawWork();
  const worker = freeAt.indexOf(Math.min(...freeAt));
  freeAt[worker] = Math.max(now, freeAt[worker]) + work;
  setTimeout(() => response.end(String(work)), freeAt[worker] - now);
});

server.listen(0, "127.0.0.1", () => {
  process.send?.(/** @type {import("node:net").AddressInfo} */ (server.address()).port);
});
process.on("message", () => process.send?.(requests));
process.on("disconnect", () => process.exit());
