import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import cluster from "node:cluster";
import { on, once } from "node:events";
import { text as readAll } from "node:stream/consumers";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { ManualClock, Registry } from "libbreaker";
import { keepWorkerCounts, registerMetrics } from "libbreaker/prom-client";
import prom from "prom-client";
import { boom, settle } from "./helpers.js";

const NAME = 'say "é"\n# HELP \\n {a="b"} 1';

const samples = (text) => text.split("\n").filter((line) => line && !line.startsWith("#"));
const assertSame = (text, registry) => assert.deepEqual(samples(text).sort(), samples(registry.prometheus()).sort());
const check = (text) => execFileSync(process.env.PROMTOOL, ["check", "metrics"], { input: text });

function served(type) {
  const clock = new ManualClock();
  const registry = new Registry({ bulkheads: { pool: { maxConcurrent: 2 } } }, { clock });
  const target = new prom.Registry(type);
  const stop = registerMetrics(registry, target);
  const breaker = registry.get(NAME, { histogram: true, consecutiveFailures: 1, timeout: "2s" });
  breaker.executeSync(() => clock.advance("300ms"), { command: NAME });
  breaker.tryExecuteSync(boom);
  return { registry, target, stop, breaker };
}

test("it serves the samples and the help of prometheus(), also for breakers made later", async () => {
  const { registry, target, breaker } = served();
  const text = await target.metrics();
  check(text);
  assertSame(text, registry);
  assert.match(text, /^breaker_opened_by{/m);
  for (const line of registry.prometheus().split("\n")) assert.ok(text.split("\n").includes(line), line);

  breaker.reset();
  target.resetMetrics();
  assertSame(await target.metrics(), registry);
  assertSame(await prom.Registry.merge([target]).metrics(), registry);
});

test("in OpenMetrics only a counter's samples end in _total", async () => {
  const { registry, target } = served(prom.Registry.OPENMETRICS_CONTENT_TYPE);
  for (let scrape = 0; scrape < 2; scrape++) {
    const text = await target.metrics();
    assertSame(text, registry);
    assert.match(text, /^# TYPE breaker_calls counter$/m);
    assert.ok(text.endsWith("\n# EOF\n") && !text.includes("\n\n"));
  }
});

test("a scrape reads the registry once", async (t) => {
  const { registry, target } = served();
  const { mock } = t.mock.method(registry, "prometheus");
  await target.metrics();
  await target.getMetricsAsJSON();
  assert.equal(mock.callCount(), 2);
});

test("a second registry is refused until the first has been removed", async () => {
  const { target, stop } = served();
  const other = new Registry();
  other.get("other");
  assert.throws(() => registerMetrics(other, target), /already has breaker_state; it can serve only one/);
  stop();
  assert.deepEqual(await target.getMetricsAsJSON(), []);
  registerMetrics(other, target);
  stop();
  assertSame(await target.metrics(), other);

  target.clear();
  const third = new Registry();
  third.get("third");
  registerMetrics(third, target);
  assertSame(await target.metrics(), third);
  target.clear();
  assert.deepEqual(await target.getMetricsAsJSON(), []);
});

test("arguments of the wrong kind are refused", () => {
  assert.throws(() => registerMetrics(prom.register), /a Registry of libbreaker first/);
  assert.throws(() => registerMetrics(new Registry(), {}), /a Registry of prom-client second/);
});

const aggregator = new prom.AggregatorRegistry();
cluster.setupPrimary({ exec: fileURLToPath(new URL("prom-cluster.js", import.meta.url)), execArgv: [], silent: true });

async function done(worker) {
  for await (const [message] of on(worker, "message")) if (message === "done") return worker;
}

function fork(t) {
  const worker = cluster.fork();
  t.after(() => worker.process.kill("SIGKILL"));
  return done(worker);
}

function ask(worker, command, times) {
  worker.send({ command, times });
  return done(worker);
}

const ended = (worker) => Promise.all([once(worker, "exit"), once(worker, "disconnect")]);

function kill(worker) {
  worker.process.kill("SIGKILL");
  return ended(worker);
}

/** Compares the cluster's samples for the breaker, each named by what stands between `breaker_` and its value. */
async function assertCluster(expected) {
  const text = await aggregator.clusterMetrics();
  const short = (line) => line.replace(/^breaker_|breaker="db",|,?app="shop"/g, "").replace("{}", "");
  assert.ok(samples(text).every((line) => line.includes('app="shop"')));
  const values = new Map(samples(text).map((line) => short(line).split(" ")));
  const found = Object.keys(expected).map((key) => [key, values.has(key) ? Number(values.get(key)) : null]);
  assert.deepEqual(Object.fromEntries(found), expected);
  return text;
}

const calls = (count) => ({
  'calls_total{outcome="success"}': count,
  'call_duration_seconds_count{command=""}': count,
  'call_duration_seconds_bucket{command="",le="+Inf"}': count,
});

test("a worker warns if its primary keeps no counts, which is then too late", async (t) => {
  const worker = await ask(await fork(t), "call", 2);
  const errors = readAll(worker.process.stderr);
  await assertCluster(calls(2));
  assert.throws(keepWorkerCounts, /in the primary, before it forks/);
  worker.send({ command: "callAndExit", times: 0 });
  await ended(worker);
  assert.match(await errors, /call keepWorkerCounts\(\) in the primary/);
});

test("a cluster's counters outlast its workers and their breakers, and its gauges do not", async (t) => {
  keepWorkerCounts();
  keepWorkerCounts();
  const [first, second] = await Promise.all([fork(t), fork(t)]);
  await Promise.all([ask(first, "call", 5), ask(second, "call", 3)]);
  await ask(first, "trip");
  const both = { ...calls(8), max_concurrent: 20, 'mode{mode="enforce"}': 1, 'opened_by{rule="trip"}': 1 };
  const [text] = await Promise.all([assertCluster(both), assertCluster({ 'state{state="open"}': 1, ...both })]);
  check(text);

  await kill(first);
  await assertCluster({ ...calls(8), max_concurrent: 10, 'state{state="open"}': 0, 'opened_by{rule="trip"}': null });

  await ask(second, "clear");
  await assertCluster({ ...calls(8), max_concurrent: null });
  await ask(second, "call", 1);
  await assertCluster(calls(9));

  // No scrape sees these: the first are sent by the timer, and the rest as the worker exits.
  const third = await fork(t);
  const sent = (async () => {
    for await (const [message] of on(second, "message")) if (message.rises) return;
  })();
  await ask(second, "call", 2);
  await sent;
  second.send({ command: "callAndExit", times: 4 });
  await ended(second);
  await assertCluster({ ...calls(15), max_concurrent: null });
  await ask(third, "call", 1);
  await assertCluster(calls(16));
});

test("a worker hands over more at its exit than its channel holds, and nothing once it has disconnected", async (t) => {
  keepWorkerCounts();
  const [busy, gone] = await Promise.all([fork(t), fork(t), fork(t)]);
  busy.send({ command: "callManyAndExit", times: 150 });
  gone.send({ command: "disconnectAndRemove" });
  const [, [[code]]] = await Promise.all([ended(busy), ended(gone)]);
  assert.equal(code, 0);
  const text = await aggregator.clusterMetrics();
  assert.equal(text.match(/^breaker_calls_total{breaker="many \d+",outcome="success".* 1$/gm).length, 150);
});

test("a scrape that cannot reach a worker raises no error event, but another message does", async (t) => {
  keepWorkerCounts();
  const worker = await fork(t);
  const errors = [];
  worker.on("error", ({ code }) => errors.push(code));
  await kill(worker);
  // As just after a kill, when the primary has yet to notice it.
  t.mock.method(worker, "isConnected", () => true);
  t.mock.timers.enable({ apis: ["setTimeout"] });
  cluster.workers[worker.id] = worker;
  const scrape = aggregator.clusterMetrics();
  delete cluster.workers[worker.id];
  t.mock.timers.runAll();
  await assert.rejects(scrape, /timed out/);
  await settle();
  assert.deepEqual(errors, []);
  worker.send("another");
  await settle();
  assert.deepEqual(errors, ["ERR_IPC_CHANNEL_CLOSED"]);
});
