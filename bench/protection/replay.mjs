// Replays the traces in a folder through opossum and cockatiel. traffic.py gives the formats.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { mock } from "node:test";
import { setImmediate as settlePromises } from "node:timers/promises";
import { ConsecutiveBreaker, circuitBreaker, handleAll, SamplingBreaker } from "cockatiel";
import Opossum from "opossum";

const FAIL = 1;
const START = 2;
const failure = new Error("down");
// Millions of calls are refused, and nobody reads their stacks.
Error.stackTraceLimit = 0;

function cockatiel(breaker) {
  const policy = circuitBreaker(handleAll, { halfOpenAfter: 10_000, breaker });
  return (target) => policy.execute(target);
}

const peers = {
  opossum() {
    // Percentiles decide nothing, and sort every latency in the window at each failure.
    const breaker = new Opossum((target) => target(), { rollingPercentilesEnabled: false });
    return (target) => breaker.fire(target);
  },
  // cockatiel has no defaults; these are the first examples in its README.
  "cockatiel-consecutive": () => cockatiel(new ConsecutiveBreaker(5)),
  "cockatiel-sampling": () => cockatiel(new SamplingBreaker({ threshold: 0.2, duration: 30_000 })),
};

async function replay(trace, makePeer) {
  mock.timers.enable({ apis: ["setTimeout", "setInterval", "Date"] });
  const execute = makePeer();
  const ran = new Uint8Array(trace.length / 24);
  const endings = new Map();
  let wasStart = false;
  for (let at = 0; at < trace.length; at += 12) {
    const [time, step, call] = [0, 4, 8].map((field) => trace.readInt32LE(at + field));
    if (time > Date.now() || wasStart !== (step === START)) {
      await settlePromises();
      mock.timers.tick(time - Date.now());
    }
    wasStart = step === START;
    if (wasStart) {
      // The outcome is made first, since cockatiel may hold a call back until its probe has ended.
      const { promise, resolve } = Promise.withResolvers();
      endings.set(call, resolve);
      execute(async () => {
        ran[call] = 1;
        if ((await promise) === FAIL) throw failure;
      }).catch(() => {});
    } else {
      endings.get(call)(step);
      endings.delete(call);
    }
  }
  await settlePromises();
  mock.timers.reset();
  return ran;
}

const folder = process.argv[2];
for (const file of readdirSync(folder).filter((name) => name.endsWith(".trace"))) {
  const trace = readFileSync(join(folder, file));
  for (const [name, makePeer] of Object.entries(peers)) {
    writeFileSync(join(folder, `${file}.${name}.ran`), await replay(trace, makePeer));
  }
}
