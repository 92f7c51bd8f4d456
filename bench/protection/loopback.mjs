// Overloads a real server through wrapFetch, on the real clock, and prints as JSON how many answers came in time.
import { BreakerError, wrapFetch } from "../../bindings-node/lib/node.js";
import { offer, withServer } from "./traffic.mjs";

const WORKERS = 8;
// The server's work takes 50 ms on average.
const CAPACITY = WORKERS * 20;
const USUAL = { seconds: 6, callsPerSecond: 0.75 * CAPACITY };
const TROUBLE = { seconds: 20, callsPerSecond: 2 * CAPACITY };

/**
 * @param {string} subject
 * @param {Parameters<typeof wrapFetch>[0]} options
 * @returns {Promise<object>} a row like those of Overload.java
 */
async function measure(subject, options) {
  const guardedFetch = wrapFetch({ ...options, timeout: "1s" });
  const tally = { possible: CAPACITY * TROUBLE.seconds, answers: 0, took: 0, unloaded: 0 };
  await withServer(WORKERS, "even", async (url) => {
    // The first fetch of a process loads the client, which is no part of the server's time.
    await (await fetch(url)).text();
    const begins = performance.now() + 1000 * USUAL.seconds;
    const ends = begins + 1000 * TROUBLE.seconds;
    await offer([USUAL, TROUBLE], async () => {
      const sent = performance.now();
      try {
        const work = Number(await (await guardedFetch(url)).text());
        const now = performance.now();
        if (now < begins || now >= ends) return;
        tally.answers++;
        tally.took += now - sent;
        tally.unloaded += work;
      } catch (error) {
        if (!(error instanceof BreakerError)) throw error;
      }
    });
  });
  return { subject, ...tally };
}

console.log(JSON.stringify([await measure("adaptive", { preset: "adaptive" }), await measure("defaults", {})]));
