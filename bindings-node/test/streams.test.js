import assert from "node:assert/strict";
import { EventEmitter, on } from "node:events";
import { PassThrough, Readable } from "node:stream";
import { test } from "node:test";
import { CircuitOpenError, TimeoutError } from "libbreaker";
import { assertCounts, boom, deferred, hang, rig, settle } from "./helpers.js";

async function collect(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

async function* upTo(last) {
  for (let item = 1; item <= last; item++) yield item;
}

async function* breaksAfter(last) {
  yield* upTo(last);
  boom();
}

// A limit shuts the fast lane.
for (const options of [{}, { maxConcurrent: 1 }]) {
  test(`a stream is admitted when first iterated and settled when it ends: ${JSON.stringify(options)}`, async () => {
    const { breaker } = rig(options);
    const items = breaker.wrap(upTo)(2);
    await settle();
    assertCounts(breaker, { inFlight: 0, successes: 0 });
    assert.deepEqual(await items.next(), { value: 1, done: false });
    assertCounts(breaker, { inFlight: 1, successes: 0 });
    assert.deepEqual([await collect(items), await collect(breaker.wrap(upTo)(0))], [[2], []]);
    assertCounts(breaker, { inFlight: 0, successes: 2, ignored: 0 });
  });
}

test("a wrapped generator keeps its this, name and length, and may be awaited first", async () => {
  const { breaker } = rig();
  const pages = breaker.wrap(async function* pages(more) {
    yield* upTo(this.count + more);
  });
  const book = { count: 1, pages };
  assert.deepEqual([pages.name, pages.length], ["pages", 1]);
  for (const items of [book.pages(1), await book.pages(1)]) assert.deepEqual(await collect(items), [1, 2]);
  assert.deepEqual(await book.pages(1).then(collect), [1, 2]);
  assert.deepEqual(await Readable.from(book.pages(1)).toArray(), [1, 2]);
});

const forms = {
  wrap: (breaker) => breaker.wrap(breaksAfter)(1),
  "wrap, bound": (breaker) => breaker.wrap(breaksAfter.bind(null, 1))(),
  "wrap, around another breaker's": (breaker) => breaker.wrap(rig().breaker.wrap(breaksAfter))(1),
  stream: (breaker) => breaker.stream(() => breaksAfter(1)),
  "stream, of a promise": (breaker) => breaker.stream(async () => Readable.from(breaksAfter(1))),
  execute: (breaker) => breaker.execute(breaksAfter.bind(null, 1)),
  executeSync: (breaker) => breaker.executeSync(breaksAfter.bind(null, 1)),
  executeMethod: (breaker) => breaker.executeMethod({ breaksAfter }, "breaksAfter", [1]),
};
for (const [name, open] of Object.entries(forms)) {
  test(`streams that break open the circuit: ${name}`, async () => {
    const { breaker } = rig({ consecutiveFailures: 2 });
    for (let i = 0; i < 2; i++) await assert.rejects(collect(await open(breaker)), /boom/);
    await assert.rejects(collect(open(breaker)), CircuitOpenError);
    assertCounts(breaker, { successes: 0, failures: 2, inFlight: 0 });
  });
}

test("what cannot be protected as a stream is refused, and not counted against the dependency", async () => {
  const { breaker } = rig({ retries: 1, fallback: [] });
  await assert.rejects(breaker.tryExecute(upTo), /use stream or wrap/);
  assert.throws(() => breaker.tryExecuteSync(upTo), /use stream or wrap/);
  assert.throws(() => breaker.stream(upTo(1)), /must be a function/);
  for (const target of [() => 1, async () => "text", () => {}]) {
    await assert.rejects(collect(breaker.stream(target)), /must give an async iterable/);
  }
  assertCounts(breaker, { failures: 0, ignored: 3, retries: 0, inFlight: 0 });
});

test("retries and the fallback apply until the first item, and not after it", async () => {
  const { breaker } = rig({ retries: 1, retryDelay: 0, retryBudget: "off" });
  assert.deepEqual(await collect(breaker.stream(({ attempt }) => (attempt === 1 ? breaksAfter(0) : upTo(1)))), [1]);
  const items = breaker.wrap(breaksAfter, { fallback: (error, last) => [error.message, last] });
  assert.deepEqual(await collect(items(0)), ["boom", 0]);
  const error = await collect(items(1)).catch((thrown) => thrown);
  assert.deepEqual([error.message, error.breakerInfo.attempts], ["boom", 1]);
  assertCounts(breaker, { retries: 2, fallbacks: 1, failures: 4, successes: 1 });
});

test("a fallback is iterated, and the monitor hears of the error once it has answered", async () => {
  const logged = [];
  const { breaker } = rig({ monitor: { logError: (error) => logged.push(error.message) } });
  const answer = (fallback) => collect(breaker.stream(boom, { fallback }));
  assert.deepEqual(await Promise.all([null, [1], async () => upTo(1)].map(answer)), [[], [1], [1]]);
  await assert.rejects(answer(breaksAfter(1)), /boom/);
  await assert.rejects(answer(5), ({ message, cause }) => /must be iterable/.test(message) && cause.message === "boom");
  assert.deepEqual(logged, ["boom", "boom", "boom"]);
});

test("the timeout applies until the first item", async () => {
  const { breaker, advance } = rig({ timeout: 100, slowCall: 100 });
  const second = deferred();
  const items = breaker.stream(async function* (context) {
    yield context.remaining;
    await second.promise;
    yield [context.remaining, context.signal.aborted];
  });
  const all = collect(items);
  await settle();
  await advance("1h");
  second.resolve();
  assert.deepEqual(await all, [100, [Infinity, false]]);
  assertCounts(breaker, { successes: 1, timeouts: 0 });
});

test("a source that times out is closed, even if it is made only afterwards", async () => {
  const { breaker, advance } = rig({ timeout: 100 });
  const [emitter, late, body] = [new EventEmitter(), deferred(), new PassThrough()];
  const targets = [() => on(emitter, "item"), () => late.promise];
  const ends = targets.map((target) => assert.rejects(collect(breaker.stream(target)), TimeoutError));
  await advance(100);
  await Promise.all(ends);
  body.write("too late");
  late.resolve(body);
  await settle();
  assert.deepEqual([emitter.listenerCount("item"), body.destroyed], [0, true]);
  assertCounts(breaker, { timeouts: 2, inFlight: 0 });
});

test("leaving early closes the source once, and is neither a success nor a failure", async () => {
  const { breaker, advance } = rig({ abandonedAfter: 10 });
  let [closings, signal] = [0];
  const endless = { next: async () => ({ value: 1 }), return: async () => ({ done: ++closings > 0 }) };
  const target = (context) => {
    signal = context.signal;
    return { [Symbol.asyncIterator]: () => endless };
  };
  for await (const _ of breaker.stream(target)) {
    await advance("1h");
    break;
  }
  assert.deepEqual([closings, signal.aborted], [1, true]);
  assertCounts(breaker, { successes: 0, failures: 0, ignored: 1, inFlight: 0 });
});

for (const method of ["return", "throw"]) {
  test(`${method} ends a stream at once, even while an item is awaited`, async () => {
    for (const given of [0, 1]) {
      const { breaker } = rig({ maxConcurrent: 1, retries: 1, fallback: ["cached"] });
      let signal;
      const items = breaker.execute(async function* (context) {
        signal = context.signal;
        yield* upTo(given);
        await hang();
      });
      if (given) await items.next();
      const pending = [items.next(), items.next()];
      await settle();
      const leaving = items[method]("enough");
      assertCounts(breaker, { ignored: 1, failures: 0, fallbacks: 0, inFlight: 0 });
      assert.ok(signal.aborted);
      if (method === "throw") await assert.rejects(leaving, (reason) => reason === "enough");
      else assert.deepEqual(await leaving, { value: "enough", done: true });
      assert.deepEqual(await Promise.all(pending), Array(2).fill({ value: undefined, done: true }));
    }
  });
}

test("a stream can be left while it is queued, waits to retry, or is telling a listener", async () => {
  const { breaker } = rig({ maxConcurrent: 1, maxWait: "1h", retries: 1, retryDelay: "1s", retryBudget: "off" });
  const [retrying, told, queued] = [boom, hang, assert.fail].map((target) => breaker.stream(target));
  const pending = [retrying.next()];
  await retrying.return();
  breaker.on("started", () => told.return());
  pending.push(told.next(), queued.next());
  await queued.return();
  assert.deepEqual(await Promise.all(pending), Array(3).fill({ value: undefined, done: true }));
  assertCounts(breaker, { failures: 1, retries: 0, ignored: 1, inFlight: 0 });
});

test("values that are sent, errors that are thrown in and the returned value pass through", async () => {
  const { breaker } = rig();
  const items = breaker.wrap(async function* () {
    try {
      yield yield "first";
    } catch (error) {
      yield error.message;
    }
    return "last";
  })();
  const steps = await Promise.all([items.next(), items.next("sent")]);
  steps.push(await items.throw(new Error("thrown")), await items.next());
  assert.deepEqual(
    steps.map(({ value }) => value),
    ["first", "sent", "thrown", "last"],
  );
  assertCounts(breaker, { successes: 1 });
});

test("the consumer's own error, and an ignored one, do not count", async () => {
  const { breaker } = rig({ ignore: [RangeError] });
  const readable = Readable.from(breaker.wrap(upTo)(1000), { highWaterMark: 1 }).on("error", () => {});
  await new Promise((resolve) => readable.once("readable", resolve));
  await new Promise((resolve) => readable.destroy(new Error("the client has gone")).on("close", resolve));
  const ignored = breaker.stream(async function* () {
    yield 1;
    throw new RangeError();
  });
  await assert.rejects(collect(ignored), RangeError);
  assertCounts(breaker, { failures: 0, ignored: 2, inFlight: 0 });
});

test("the caller's signal ends a stream at once, whether or not an item is awaited", async () => {
  for (const awaited of [true, false]) {
    const { breaker } = rig();
    const caller = new AbortController();
    let signal;
    async function* target(context) {
      signal = context.signal;
      yield 1;
      await hang();
    }
    const items = breaker.stream(target, { signal: caller.signal, fallback: [] });
    await items.next();
    const pending = awaited ? items.next() : undefined;
    await settle();
    caller.abort("enough");
    assertCounts(breaker, { ignored: 1, inFlight: 0 });
    await assert.rejects(pending ?? items.next(), (reason) => reason === "enough");
    assert.equal(signal.reason, "enough");
  }
});

test("a stream that is a probe may call its own breaker between items", async () => {
  const { breaker, advance } = rig();
  breaker.trip(10);
  await advance(10);
  const items = breaker.stream(async function* () {
    for (const page of [1, 2]) yield await breaker.execute(() => page);
  });
  await items.next();
  await assert.rejects(breaker.execute(assert.fail), CircuitOpenError);
  assert.deepEqual([await collect(items), breaker.state], [[2], "closed"]);
});

test("a synchronous generator has the same rules, and never waits", async () => {
  const { breaker } = rig({ retries: 1, retryDelay: "1s", retryBudget: "off" });
  function* rows(good, breaks) {
    yield* good;
    if (breaks) boom();
  }
  const wrapped = breaker.wrap(rows, { fallback: ["cached"] });
  assert.deepEqual([[...(await wrapped([1, 2]))], [...wrapped([], true)]], [[1, 2], ["cached"]]);
  assert.throws(() => [...wrapped([1], true)], /boom/);
  const [first] = wrapped([1, 2]);
  assert.equal(first, 1);
  assertCounts(breaker, { successes: 1, failures: 3, retries: 1, ignored: 1, inFlight: 0 });
});
