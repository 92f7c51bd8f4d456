// Calls a long-tailed server through wrapFetch, with and without hedging, and prints the percentiles as JSON.
import { wrapFetch } from "../../bindings-node/lib/node.js";
import { offer, withServer } from "./traffic.mjs";

// Far more than the load can keep busy, so no request waits for a worker.
const WORKERS = 400;
const LOAD = { seconds: 20, callsPerSecond: 200 };

/**
 * @param {string} hedgeAfter
 * @returns {Promise<object>}
 */
async function measure(hedgeAfter) {
  const guardedFetch = wrapFetch({ hedgeAfter });
  /** @type {number[]} */
  const times = [];
  const requests = await withServer(WORKERS, "long-tailed", (url) =>
    offer([LOAD], async () => {
      const sent = performance.now();
      await (await guardedFetch(url)).text();
      times.push(performance.now() - sent);
    }),
  );
  times.sort((a, b) => a - b);
  const [p50, p99] = [0.5, 0.99].map((share) => times[Math.ceil(share * times.length) - 1]);
  return { hedge_after: hedgeAfter, calls: times.length, requests, p50, p99 };
}

// The server's 95th and 88th percentiles are near these two delays.
console.log(JSON.stringify([await measure("off"), await measure("350ms"), await measure("200ms")]));
