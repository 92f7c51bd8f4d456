// Mixed calls with timeouts, hedges, cancellations, throwing listeners and reconfiguration.
// One of the breakers goes through the options of tests/soak-mix.txt.
// The totals must add up exactly, no slot may be lost, and memory must be flat after warm-up.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { engine, ManualClock, Registry } from "libbreaker";
import { assertHas, boom, hang, settle, untilAborted } from "./helpers.js";

const CALLS = Number(process.argv[2] ?? 10_000_000);
const BATCH = 500;
const SLOTS = 200;
// A short run needs the lines of the mix more often, to see every option take effect.
const CALLS_A_LINE = (CALLS < 1_000_000 ? 4 : 10) * BATCH;
// Stack traces would take most of the time.
Error.stackTraceLimit = 0;
process.emitWarning = () => {};

let seed = 1;
function random(below) {
  seed = (seed * 48271) % 2147483647;
  return seed % below;
}

const clock = new ManualClock();
const defaults = { timeout: "50ms", retryDelay: "10ms", openFor: "40ms", window: "1s" };
const registry = new Registry({ defaults }, { clock });
const subjects = [{}, { maxConcurrent: SLOTS, maxQueue: 50, retries: 1 }].map((options, index) => ({
  breaker: registry.get(`soak ${index}`, { ignore: [RangeError], ...options }),
  tally: { successes: 0, attempts: 0, fallbacks: 0 },
}));

const lines = readFileSync(new URL("../../tests/soak-mix.txt", import.meta.url), "utf8").match(/^\w.*/gm);
const mix = {
  breaker: registry.get("mix", { ignore: [RangeError], failureRate: "off", seed: 1 }),
  tally: { successes: 0, attempts: 0, fallbacks: 0, started: 0 },
};
/** The options that were seen to take effect. */
const effects = new Set();
mix.breaker.on("started", () => mix.tally.started++);
mix.breaker.on("rejected", ({ dryRun }) => dryRun && effects.add("dry_run"));
mix.breaker.on("hedge", ({ attempt }) => attempt === 5 && effects.add("hedges"));
mix.breaker.on("retry", ({ delay }) => delay === 3 && effects.add("retry_factor"));
mix.breaker.on("opened", ({ rule }) => rule === "failure_score" && effects.add("adaptive_circuit"));

let pending = 0;
function anything(context) {
  const kind = random(100);
  if (kind < 10) return [boom, boom, hang, untilAborted, () => new Array(-1)][kind % 5](context);
  return "value";
}

function call({ breaker, tally }, signal, answer = anything) {
  const target = (context) => {
    tally.attempts++;
    return answer(context);
  };
  const done = (value) => {
    pending--;
    if (value === "value") tally.successes++;
    if (value === "fallback") tally.fallbacks++;
  };
  pending++;
  if (random(10) === 0) breaker.tryExecute(target, { signal }).then(({ value }) => done(value), done);
  else breaker.execute(target, { fallback: "fallback", signal }).then(done, done);
}

async function finishCalls(step) {
  do {
    clock.advance(step);
    await settle();
  } while (pending);
}

/** After a calm spell, sends ever more calls at once to a dependency that answers four in 10ms. */
function overload() {
  for (let wave = 0; wave < 216; wave++) {
    const permits = [];
    try {
      while (permits.length < Math.max(2, 4 * (wave - 200))) permits.push(mix.breaker.start());
    } catch (error) {
      assert.equal(error.reason, "bulkhead");
      if (mix.breaker.snapshot().concurrencyLimit) effects.add("adaptive_limit");
    }
    mix.tally.attempts += permits.length;
    mix.tally.successes += permits.length;
    clock.advance(10 * Math.ceil(permits.length / 4));
    for (const permit of permits) permit.success();
  }
}

/** Each line of the mix gets calls of every kind, then an outage, and then healthy calls. */
async function applyLine(turn) {
  mix.breaker.configure(Object.fromEntries(lines[turn % lines.length].split(" ").map((pair) => pair.split("="))));
  if (turn % (5 * lines.length) === 0) overload();
  const slow = (context) => (context.attempt < 5 ? untilAborted(context) : "value");
  for (const answer of [slow, anything, anything, boom, boom, boom, boom, boom, anything]) {
    const caller = new AbortController();
    for (let i = 0; i < 3; i++) call(mix, caller.signal, answer);
    for (let step = 0; pending && step < 12; step++) {
      await settle();
      clock.advance(1);
    }
    caller.abort();
    await finishCalls(1);
  }
  clock.advance("50ms");
  for (let i = 0; i < 20; i++) {
    for (let j = 0; j < 3; j++) call(mix, undefined, () => "value");
    await finishCalls(1);
  }
}

const sizes = [];
for (let made = BATCH; made <= CALLS; made += BATCH) {
  const caller = new AbortController();
  const leave = random(4) === 0 ? registry.on(["started", "failure", "completed"][random(3)], boom) : undefined;
  for (let i = 0; i < BATCH; i++) call(subjects[i % 2], random(10) === 0 ? caller.signal : undefined);
  if (random(10) === 0) registry.configure({ defaults: { ...defaults, failureRate: `${5 + random(60)}%` } });
  subjects[1].breaker.configure({ hedgeAfter: random(3) === 0 ? "20ms" : "off" });
  if (random(50) === 0) subjects[random(2)].breaker.trip();
  await settle();
  caller.abort();
  await finishCalls(30);
  if (made % CALLS_A_LINE === 0) await applyLine(made / CALLS_A_LINE - 1);
  leave?.();
  if (made % (CALLS / 10) === 0) {
    gc();
    sizes.push(process.memoryUsage.rss());
  }
}

clock.advance("1s");
await settle();
for (const { breaker, tally } of subjects) {
  const snapshot = breaker.snapshot();
  assertHas(snapshot, { successes: tally.successes, fallbacks: tally.fallbacks, inFlight: 0, queued: 0 });
  assert.equal(snapshot.successes + snapshot.failures + snapshot.ignored, tally.attempts);
  assert.ok(snapshot.timeouts > 0 && snapshot.rejected > 0);
  breaker.reset();
  for (let slot = 0; slot < SLOTS; slot++) breaker.start();
}
assert.ok(subjects[1].breaker.snapshot().hedges > 0);

const end = mix.breaker.snapshot();
assertHas(end, { successes: mix.tally.successes, fallbacks: mix.tally.fallbacks, inFlight: 0, queued: 0 });
assert.equal(end.successes + end.failures + end.ignored, mix.tally.started);
// An attempt that ends during its injected delay runs no target either.
const cutShort = mix.tally.started - mix.tally.attempts - end.injectedFailures;
assert.ok(cutShort >= 0 && cutShort <= end.injectedDelays, `${cutShort} attempts did not run`);
for (const total of ["hedges", "timeouts", "injectedFailures", "injectedDelays"]) assert.ok(end[total] > 0, total);
assert.deepEqual(effects, new Set(["adaptive_circuit", "adaptive_limit", "dry_run", "hedges", "retry_factor"]));
mix.breaker.configure({ mode: "force_closed", adaptiveLimit: false, maxConcurrent: 1 });
mix.breaker.start();

const growth = sizes.at(-1) - Math.max(...sizes.slice(0, 5));
assert.ok(growth < 16 * 2 ** 20, `grew by ${growth} bytes`);
console.log(`${CALLS} calls on ${engine} in Node ${process.version}: totals exact, ${growth} bytes of growth`);
