// Mixed calls with timeouts, hedges, cancellations, throwing listeners and reconfiguration.
// The totals must add up exactly, no slot may be lost, and memory must be flat after warm-up.
import assert from "node:assert/strict";
import { engine, ManualClock, Registry } from "libbreaker";
import { assertHas, boom, hang, settle, untilAborted } from "./helpers.js";

const CALLS = Number(process.argv[2] ?? 10_000_000);
const BATCH = 500;
const SLOTS = 200;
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

let pending = 0;
function call({ breaker, tally }, signal) {
  const target = (context) => {
    tally.attempts++;
    const kind = random(100);
    if (kind < 10) return [boom, boom, hang, untilAborted, () => new Array(-1)][kind % 5](context);
    return "value";
  };
  const done = (value) => {
    pending--;
    if (value === "value") tally.successes++;
    if (value === "fallback") tally.fallbacks++;
  };
  pending++;
  if (random(10) === 0) breaker.tryExecute(target).then(({ value }) => done(value));
  else breaker.execute(target, { fallback: "fallback", signal }).then(done, done);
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
  do {
    clock.advance(30);
    await settle();
  } while (pending);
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
const growth = sizes.at(-1) - Math.max(...sizes.slice(0, 5));
assert.ok(growth < 16 * 2 ** 20, `grew by ${growth} bytes`);
console.log(`${CALLS} calls on ${engine} in Node ${process.version}: totals exact, ${growth} bytes of growth`);
