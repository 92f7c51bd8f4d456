// What the two loopback benchmarks share: seeded chance, a server in its own process, and a source of load.

import { fork } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * Numbers between 0 and 1 that are the same on every run.
 * @param {string} seed
 * @returns {() => number}
 */
export function seeded(seed) {
  let drawn = 0;
  return () => (createHash("sha256").update(`${seed} ${drawn++}`).digest().readUInt32LE() + 0.5) / 2 ** 32;
}

/**
 * Runs a new server for as long as `use` takes.
 * @param {number} workers
 * @param {"even" | "long-tailed"} latency
 * @param {(url: string) => Promise<void>} use
 * @returns {Promise<number>} the number of requests that the server received
 */
export async function withServer(workers, latency, use) {
  const server = fork(new URL("server.mjs", import.meta.url), [String(workers), latency]);
  try {
    const [port] = await once(server, "message");
    await use(`http://127.0.0.1:${port}/`);
    server.send("count");
    const [requests] = await once(server, "message");
    return requests;
  } finally {
    server.kill();
  }
}

/**
 * Starts calls at random times, never waiting for one before the next, and resolves when all have ended.
 * @param {{ seconds: number, callsPerSecond: number }[]} phases
 * @param {() => Promise<void>} call
 * @returns {Promise<void>}
 */
export async function offer(phases, call) {
  const chance = seeded("arrivals");
  const calls = [];
  let due = performance.now();
  let phaseEnds = due;
  for (const { seconds, callsPerSecond } of phases) {
    phaseEnds += 1000 * seconds;
    while (due < phaseEnds) {
      const wait = due - performance.now();
      if (wait > 0) await sleep(wait);
      calls.push(call());
      due += (1000 * -Math.log(chance())) / callsPerSecond;
    }
  }
  await Promise.all(calls);
}
