import assert from "node:assert/strict";
import { test } from "node:test";
import { context } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { BasicTracerProvider } from "@opentelemetry/sdk-trace-base";
import { Breaker, circuitFor, ManualClock, Registry, TimeoutError, wrapFetch } from "libbreaker";
import { traceEvents } from "libbreaker/opentelemetry";
import { CLIENTS, endlessBodies, serve } from "./fetch-helpers.js";
import { boom, deferred, hang, rig, settle, untilAborted } from "./helpers.js";

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
const tracer = new BasicTracerProvider().getTracer("test");

/** The events of a span around `action`, whether or not that fails. */
function inSpan(action) {
  return tracer.startActiveSpan("test", async (span) => {
    await (async () => action())().catch(() => {});
    span.end();
    return span.events.map(({ name, attributes }) => [name, attributes]);
  });
}

function traced(options) {
  const parts = rig(options);
  return { ...parts, stop: traceEvents(parts.breaker) };
}

const names = (events) => events.map(([name]) => name.replace("breaker.", ""));

/** Makes calls side by side, each with a span and a command of its own. Each span must get `expected`, all its own. */
async function assertEachGets(expected, call, meanwhile = () => {}) {
  const commands = ["a", "b", "c"];
  const spans = commands.map((command) => inSpan(() => call(command)));
  assert.deepEqual(await inSpan(meanwhile), []);
  for (const [index, events] of (await Promise.all(spans)).entries()) {
    assert.deepEqual(names(events), expected);
    for (const [, attributes] of events) assert.equal(attributes["breaker.command"], commands[index]);
  }
}

test("each event has its name and attributes, and no error's message", async () => {
  const { breaker, advance } = traced({ timeout: "2s", retries: 1, retryDelay: 0, hedgeAfter: "1s", hedges: 1 });
  const own = { "breaker.name": "test", "breaker.command": "read" };
  const target = ({ attempt }) => (attempt < 3 ? hang() : Promise.reject(new RangeError("secret")));
  const span = inSpan(() => breaker.execute(target, { command: "read", fallback: null }));
  for (let second = 0; second < 3; second++) await advance("1s");
  const timeout = ["breaker.timeout", { ...own, "breaker.duration": 2, "breaker.counted": true }];
  assert.deepEqual(await span, [
    ["breaker.hedge", { ...own, "breaker.attempt": 2 }],
    timeout,
    timeout,
    ["breaker.retry", { ...own, "breaker.attempt": 3, "breaker.delay": 0, "error.type": "TimeoutError" }],
    ["breaker.fallback", { ...own, "error.type": "RangeError" }],
  ]);
});

test("a call on the fast lane keeps its span when a signal ends it from another", async () => {
  const { breaker } = traced();
  const caller = new AbortController();
  const span = inSpan(() => breaker.execute(hang, { signal: caller.signal }));
  assert.deepEqual(await inSpan(() => caller.abort(new DOMException("too slow", "TimeoutError"))), []);
  assert.deepEqual(names(await span), ["timeout"]);
});

for (const mode of ["enforce", "dry_run"]) {
  test(`a rejection in ${mode} says whether it was real`, async () => {
    const { breaker } = traced({ mode });
    breaker.trip("30s");
    const expected = { "breaker.reason": "open", "breaker.dry_run": mode === "dry_run", "breaker.retry_after": 30 };
    assert.deepEqual(await inSpan(() => breaker.executeSync(() => 1)), [
      ["breaker.rejected", { "breaker.name": "test", ...expected }],
    ]);
  });
}

test("a URL loses its credentials", async () => {
  const breaker = circuitFor("postgres://ann:p@ss@db/shop");
  const stop = traceEvents();
  const [[, attributes]] = await inSpan(() =>
    breaker.execute(boom, { command: "GET https://key@api/@me", fallback: 0 }),
  );
  stop();
  assert.equal(attributes["breaker.name"], "postgres://db/shop");
  assert.equal(attributes["breaker.command"], "GET https://api/@me");
});

test("an event is recorded once however often its breaker is traced, until all have stopped", async () => {
  const registry = new Registry({ bulkheads: { pool: { maxConcurrent: 1 } }, defaults: { bulkhead: "pool" } });
  const stops = [traceEvents(registry), traceEvents(registry), traceEvents(registry.get("later"))];
  const call = () => registry.get("later").execute(boom, { fallback: 0 });
  for (const stop of stops) {
    assert.deepEqual(await inSpan(call), [
      ["breaker.fallback", { "breaker.name": "later", "breaker.bulkhead": "pool", "error.type": "Error" }],
    ]);
    stop();
  }
  assert.deepEqual(await inSpan(call), []);
  assert.throws(() => traceEvents(tracer), /takes a Breaker or a Registry/);
});

test("a success, a plain failure and a call with no span add nothing", async () => {
  const { breaker } = traced();
  assert.equal(await breaker.execute(boom, { fallback: 1 }), 1);
  assert.deepEqual(await inSpan(() => breaker.execute(() => 1).then(() => breaker.execute(boom))), []);
});

test("a timeout that the circuit does not count is shown, and an inner breaker's only once", async () => {
  // The wait in the queue uses up most of the deadline, so the dependency is not to blame.
  const { breaker, advance } = traced({ deadline: "2s", maxConcurrent: 1, maxWait: "2s" });
  const [outer, permit] = [traced({ ignore: TimeoutError }).breaker, breaker.start()];
  const span = inSpan(() => outer.execute(() => breaker.execute(hang)));
  await advance("1500ms");
  permit.success();
  await settle();
  await advance("500ms");
  assert.deepEqual(await span, [
    ["breaker.timeout", { "breaker.name": "test", "breaker.duration": 0.5, "breaker.counted": false }],
  ]);
});

test("the shared timer leaves each event on its own call's span", async () => {
  const options = { timeout: "5ms", retries: 1, retryDelay: "2ms", mode: "enforce", consecutiveFailures: 100 };
  const breaker = new Breaker("test", options);
  traceEvents(breaker);
  const expected = ["timeout", "retry", "timeout", "fallback"];
  await assertEachGets(expected, (command) => breaker.execute(hang, { command, fallback: 0 }));
});

test("so do hedges, and a deadline that ends them", async () => {
  const { breaker, advance } = traced({ hedgeAfter: "1s", deadline: "2s" });
  await assertEachGets(
    ["hedge", "timeout", "timeout"],
    (command) => breaker.execute(hang, { command }),
    () => advance("1s").then(() => advance("1s")),
  );
});

test("the loser of a hedge is no timeout", async () => {
  const { breaker, advance } = traced({ hedgeAfter: "1s", timeout: "5s" });
  const call = (command) => breaker.execute(({ attempt }) => (attempt === 1 ? hang() : 1), { command });
  await assertEachGets(["hedge"], call, () => advance("1s"));
});

for (const [cause, end] of Object.entries({
  "their time passes": ({ clock, breaker }) => [clock.advance("1s"), breaker.snapshot()],
  "another call opens the circuit": (_, holder) => holder.reject(new Error("down")),
})) {
  test(`waiters get their own rejections when ${cause}`, async () => {
    const parts = traced({ maxConcurrent: 1, maxWait: "1s", consecutiveFailures: 1 });
    const holder = deferred();
    const holding = inSpan(() => parts.breaker.execute(() => holder.promise));
    const call = (command) => parts.breaker.execute(boom, { command, fallback: 0 });
    await assertEachGets(["rejected", "fallback"], call, () => end(parts, holder));
    holder.resolve();
    assert.deepEqual(await holding, []);
  });
}

test("a signal that times out in another span leaves each timeout on its own", async () => {
  const { breaker } = traced();
  const controller = new AbortController();
  await assertEachGets(
    ["timeout"],
    (command) => breaker.execute(untilAborted, { command, signal: controller.signal }),
    () => controller.abort(new DOMException("late", "TimeoutError")),
  );
});

test("a stream's events go to the span that begins to read it", async () => {
  const { breaker, advance } = traced({ timeout: "1s" });
  const call = (command) => breaker.stream(hang, { command, fallback: [] }).next();
  await assertEachGets(["timeout", "fallback"], call, () => advance("1s"));
});

test("wrapFetch puts each request's events on its own span", async (t) => {
  const address = await serve(t, (_, response) => response.writeHead(503).end("secret"));
  const registry = new Registry();
  traceEvents(registry);
  const key = ({ url }) => new URL(url).pathname;
  const send = wrapFetch({ registry, key, retries: 1, retryDelay: "1ms", fallback: () => new Response() });
  const paths = ["/a", "/b", "/c"];
  const spans = await Promise.all(paths.map((path) => inSpan(() => send(address + path))));
  for (const [index, events] of spans.entries()) {
    assert.deepEqual(
      events.map(([name, attributes]) => [name, attributes["breaker.name"], attributes["error.type"]]),
      ["breaker.retry", "breaker.fallback"].map((name) => [name, paths[index], "FailedResultError"]),
    );
  }
});

for (const [client, { fetch }] of Object.entries(CLIENTS)) {
  test(`a body that stalls in ${client} is a timeout on its own span`, async (t) => {
    const { address, replies } = await endlessBodies(t);
    const clock = new ManualClock();
    const registry = new Registry({}, { clock });
    traceEvents(registry);
    const send = wrapFetch({ fetch, registry, key: ({ url }) => new URL(url).pathname, timeout: "1s" });
    const paths = ["/a", "/b", "/c"];
    const heads = paths.map(deferred);
    const read = async (path, index) => {
      const text = (await send(address + path)).text();
      heads[index].resolve();
      await text;
    };
    const spans = paths.map((path, index) => inSpan(() => read(path, index)));
    await Promise.all(heads.map(({ promise }) => promise));
    const stall = async () => {
      while (Object.values(registry.snapshot().breakers).some(({ timeouts }) => timeouts === 0)) {
        clock.advance("1s");
        await settle();
      }
    };
    assert.deepEqual(await inSpan(stall), []);
    for (const reply of replies) reply.end();
    assert.deepEqual(
      (await Promise.all(spans)).map((events) => events.map(([name, { "breaker.name": path }]) => [name, path])),
      paths.map((path) => [["breaker.timeout", path]]),
    );
  });
}
