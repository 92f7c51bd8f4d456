// Times a call through us and through a peer, taking turns. Browsers run this too.
import * as cockatiel from "cockatiel";
import Opossum from "opossum";
import { Breaker } from "../../bindings-node/lib/node.js";
import manifest from "./package.json" with { type: "json" };

const ROUNDS = 15;
const ROUND_MS = 40;

const healthy = async () => 1;
const error = new Error("down");
const failing = async () => {
  throw error;
};

const through = (breaker, target) => () => breaker.execute(target);
const ours = (options) => new Breaker("bench", options);
const sampling = (minimumRps) =>
  cockatiel.circuitBreaker(cockatiel.handleAll, {
    halfOpenAfter: 3_600_000,
    breaker: new cockatiel.SamplingBreaker({ threshold: 0.5, duration: 10_000, minimumRps }),
  });
const timeout = () => cockatiel.timeout(10_000, cockatiel.TimeoutStrategy.Aggressive);

function listening(kind, method) {
  const [breaker, peer] = [ours(), sampling()];
  breaker.on(kind, () => {});
  peer[method](() => {});
  return [through(breaker, healthy), through(peer, healthy)];
}

async function opened(breaker) {
  for (let i = 0; i < 100; i++) await breaker.execute(failing).catch(() => {});
  return through(breaker, healthy);
}

// Each gives our call and the peer's.
export const CASES = {
  "healthy call": ["cockatiel", 1.1, () => [through(ours(), healthy), through(sampling(), healthy)]],
  "healthy call, timeout": [
    "opossum",
    3,
    () => {
      const peer = new Opossum(healthy, { timeout: 10_000 });
      return [through(ours({ timeout: 10_000 }), healthy), () => peer.fire()];
    },
  ],
  "healthy call, timeout and histogram": [
    "cockatiel",
    null,
    () => [
      through(ours({ timeout: 10_000, histogram: true }), healthy),
      through(cockatiel.wrap(sampling(), timeout()), healthy),
    ],
  ],
  "healthy call, timeout, retries, bulkhead and histogram": [
    "cockatiel",
    15,
    () => {
      const { wrap, retry, handleAll, ExponentialBackoff, bulkhead } = cockatiel;
      const retries = retry(handleAll, { maxAttempts: 2, backoff: new ExponentialBackoff() });
      const peer = wrap(retries, sampling(), bulkhead(10), timeout());
      const breaker = ours({ timeout: 10_000, retries: 2, maxConcurrent: 10, histogram: true });
      return [through(breaker, healthy), through(peer, healthy)];
    },
  ],
  "healthy call, success listener": ["cockatiel", 1, () => listening("success", "onSuccess")],
  "healthy call, failure listener": ["cockatiel", 1, () => listening("failure", "onFailure")],
  "healthy call, adaptive preset": [
    "our defaults",
    0.6,
    () => [through(ours({ preset: "adaptive" }), healthy), through(ours(), healthy)],
  ],
  "failing call": [
    "cockatiel",
    1,
    () => {
      const neverOpening = [ours({ failingFor: "off", minCalls: 1e9 }), sampling(1e8)];
      return neverOpening.map((breaker) => through(breaker, failing));
    },
  ],
  "rejected call": ["cockatiel", 1, () => Promise.all([ours({ openFor: "1h" }), sampling()].map(opened))],
};

// A function of its own for each side, so that neither is optimised for the other's call.
const looper = (side) =>
  new (async () => {}).constructor(
    "call",
    "count",
    `for (let ${side} = 0; ${side} < count; ${side}++) try { await call(); } catch {}`,
  );

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function compare(name) {
  const [peer, target, prepare] = CASES[name];
  const sides = (await prepare()).map((call, side) => ({ call, loop: looper(`side${side}`), count: 1000, times: [] }));
  for (let round = 0; round < 5 + ROUNDS; round++) {
    for (const side of sides) {
      const began = performance.now();
      await side.loop(side.call, side.count);
      side.times.push((performance.now() - began) / side.count);
      side.count = Math.ceil(ROUND_MS / side.times.at(-1));
    }
  }
  for (const { call } of sides) {
    const ending = await call().then(
      () => "healthy",
      (thrown) => (thrown === error ? "failing" : "rejected"),
    );
    if (!name.startsWith(ending)) throw new Error(`${name} was ${ending}`);
  }
  const [ours_ns, peer_ns] = sides.map(({ times }) => median(times.slice(-ROUNDS)) * 1e6);
  const version = manifest.devDependencies[peer];
  return { case: name, peer: version ? `${peer} ${version}` : peer, ours_ns, peer_ns, target };
}
