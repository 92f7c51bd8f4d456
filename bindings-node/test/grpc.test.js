import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Client, credentials, status } from "@grpc/grpc-js";
import { CircuitOpenError, InjectedError, ManualClock, TimeoutError } from "libbreaker";
import { breakerInterceptor } from "libbreaker/grpc";
import { breakerInterceptor as forUndici } from "libbreaker/undici";
import { Agent } from "undici";
import { rig } from "./grpc-helpers.js";
import { assertHas, boom, closedPort, settle, until } from "./helpers.js";
import { camelCase } from "./http-expect.js";

const cases = JSON.parse(readFileSync(new URL("../../tests/grpc-cases.json", import.meta.url)));
const ERRORS = { open: [status.UNAVAILABLE, CircuitOpenError], timeout: [status.DEADLINE_EXCEEDED, TimeoutError] };
const KINDS = ["Get", "Watch", "Upload", "Chat"];

const assertWithin = (value, [least, most]) => assert.ok(least <= value && value <= most, `${value} is out of range`);

async function manual(t, options, config) {
  const clock = new ManualClock();
  return { clock, ...(await rig(t, { clock, ...options }, config)) };
}

for (const grpcCase of cases) {
  test(grpcCase.name, async (t) => {
    const { begin, calls, snapshot } = await rig(t, grpcCase.options);
    for (const { method = "Get", send, deadline, code, messages, error } of grpcCase.calls) {
      const { call, ended } = begin(method, send, deadline && { deadline: Date.now() + deadline });
      call.end?.();
      const got = await ended;
      assert.deepEqual([got.code, got.error?.cause?.constructor], ERRORS[error] ?? [code, undefined]);
      assert.equal(got.error?.code ?? 0, got.code);
      if (messages !== undefined) assert.equal(got.messages.length, messages);
    }
    if (grpcCase.hangs_closed)
      await until(() => calls.filter(({ call }) => call.cancelled).length === grpcCase.hangs_closed);
    if ("seen" in grpcCase) assert.equal(calls.length, grpcCase.seen);
    if (grpcCase.server_had) assertWithin(calls.at(-1).had, grpcCase.server_had);
    if (grpcCase.open_for) assertWithin(snapshot().retryAfter, grpcCase.open_for);
    for (const [key, value] of Object.entries(grpcCase.snapshot)) {
      // The slot of an attempt that timed out is free once grpc-js has ended it.
      if (key === "in_flight") await until(() => snapshot().inFlight === value);
      else assert.equal(snapshot()[camelCase(key)], value, key);
    }
  });
}

for (const kind of KINDS) {
  const streams = kind === "Watch" || kind === "Chat";

  test(`${kind}: cancelling ends a running call and a queued one, and counts against nobody`, async (t) => {
    const { begin, calls, counts } = await manual(t, { maxConcurrent: 1, maxWait: "1h", fallback: assert.fail });
    const [running, queued] = [begin(kind, { hang: true }), begin(kind, {})];
    await until(() => calls.length === 1);
    for (const { call, ended } of [queued, running]) {
      call.cancel();
      assert.equal((await ended).code, status.CANCELLED);
    }
    await until(() => calls[0].call.cancelled);
    counts({ failures: 0, inFlight: 0, queued: 0 });
    assert.equal(calls.length, 1);
  });

  test(`${kind}: what was sent while the call was queued arrives`, async (t) => {
    const { begin, calls, counts } = await manual(t, { maxConcurrent: 1, maxWait: "1h" });
    const [first, queued] = [begin("Get", { hang: true }), begin(kind, streams ? { messages: 40 } : {})];
    queued.call.end?.();
    await until(() => calls.length === 1);
    calls[0].callback(null, {});
    await first.ended;
    const { code, messages } = await queued.ended;
    assert.deepEqual([code, messages.length], [0, streams ? 40 : 1]);
    counts({ successes: 2, inFlight: 0 });
  });

  test(`${kind}: the fallback answers for a failure and for a rejection`, async (t) => {
    const fallback = ({ code }, method) => (streams ? Array(40).fill({ code, method }) : { code, method });
    const { begin } = await manual(t, { consecutiveFailures: 1, fallback });
    for (const code of [status.INTERNAL, "ERR_BREAKER_OPEN"]) {
      const { call, ended } = begin(kind, { code: status.INTERNAL });
      assertHas(await ended, { code: 0, messages: [fallback({ code }, `/test.Cases/${kind}`)].flat() });
      if (call.end) await new Promise((resolve) => call.end({}, resolve));
    }
  });

  test(`${kind}: a server that does not answer times out`, async (t) => {
    const { begin, calls, clock, counts, snapshot } = await manual(t, { timeout: "1h" });
    const { call, ended } = begin(kind, { hang: true });
    call.end?.();
    await until(() => calls.length === 1);
    clock.advance("1h");
    assert.ok((await ended).error.cause instanceof TimeoutError);
    await until(() => calls[0].call.cancelled && snapshot().inFlight === 0);
    counts({ timeouts: 1 });
  });
}

for (const kind of ["Watch", "Chat"]) {
  test(`${kind}: a first message ends the probe, and the stream outlasts the timeout`, async (t) => {
    const { begin, calls, clock, registry, counts } = await manual(t, { timeout: "1s", openFor: "5s" });
    await begin("Get", {}).ended;
    registry.get("test.Cases").trip();
    clock.advance("1min");
    const { call, got, ended } = begin(kind, { messages: 1, hang: true });
    await until(() => got.messages.length === 1);
    counts({ state: "closed", inFlight: 0 });
    clock.advance("1h");
    calls[1].call.write({});
    await until(() => got.messages.length === 2);
    call.cancel();
    assert.deepEqual([(await ended).code, calls[1].had], [status.CANCELLED, Infinity]);
    counts({ failures: 0 });
  });
}

test("a stream that is not read holds no slot, and is not read ahead", async (t) => {
  const { client, snapshot } = await manual(t);
  const call = client.Watch({ messages: 200 });
  await until(() => snapshot()?.successes === 1);
  for (let turn = 0; turn < 100; turn++) await settle();
  assert.ok(snapshot().inFlight === 0 && call.readableLength <= call.readableHighWaterMark);
  assert.equal((await call.toArray()).length, 200);
});

test("a stream is retried before its first message, and the caller has the headers of one attempt", async (t) => {
  const { begin, calls } = await manual(t, { retries: 2, retryDelay: 0 });
  const { call, ended } = begin("Watch", { code: status.UNAVAILABLE, times: 2, headers: true });
  const attempts = [];
  call.on("metadata", (metadata) => attempts.push(...metadata.get("attempt")));
  assert.deepEqual([(await ended).code, calls.length, attempts], [0, 3, ["3"]]);
});

test("a chat has its headers before any message", async (t) => {
  const { call, ended } = (await manual(t, { retries: 1 })).begin("Chat", { headers: true, hang: true });
  assert.deepEqual((await once(call, "metadata"))[0].get("attempt"), ["1"]);
  call.cancel();
  await ended;
});

const written = (call, message) => new Promise((resolve) => call.write(message, resolve));

for (const [waiting, act, expected] of [
  ["the caller's next request is ignored", (call) => written(call, {}), { ignored: 1, failures: 0 }],
  ["the response counts", (call) => new Promise((resolve) => call.end(resolve)), { timeouts: 1 }],
  [
    "a server that does not read counts",
    async (call, seen) => {
      await written(call, {});
      seen.call.pause();
      for (let n = 0; n < 100; n++) call.write({ padding: "x".repeat(100_000) });
    },
    { timeouts: 1 },
  ],
]) {
  test(`an upload has the attempt's deadline, and a timeout in the wait for ${waiting}`, async (t) => {
    const { begin, calls, clock, counts } = await manual(t, { timeout: "1min" });
    const { call, ended } = begin("Upload", { hang: true });
    await until(() => calls.length === 1);
    assertWithin(calls[0].had, [1, 61_000]);
    await act(call, calls[0]);
    clock.advance("1min");
    assert.ok((await ended).error.cause instanceof TimeoutError);
    counts(expected);
  });
}

test("the caller's deadline and its parent's cancellation end a wait in the queue", async (t) => {
  const { begin, calls, counts } = await manual(t, { maxConcurrent: 1, maxWait: "1h" });
  const running = begin("Get", { hang: true });
  for (const deadline of [0, new Date(Date.now() + 5)]) {
    assert.equal((await begin("Get", {}, { deadline }).ended).code, status.DEADLINE_EXCEEDED);
  }
  const parent = Object.assign(new EventEmitter(), { getDeadline: () => Infinity });
  const { ended } = begin("Get", {}, { parent });
  parent.emit("cancelled");
  assert.equal((await ended).code, status.CANCELLED);
  await until(() => calls.length === 1);
  counts({ failures: 0, queued: 0, inFlight: 1 });
  running.call.cancel();
  await running.ended;
});

test("a timeout is the breaker's even if the process was held up past the deadline", async (t) => {
  const { begin, counts } = await rig(t, { timeout: "20ms" });
  const { ended } = begin("Get", { hang: true });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 40);
  assert.ok((await ended).error.cause instanceof TimeoutError);
  counts({ successes: 0, retries: 0 });
});

test("the caller's own mistakes reach it, and count against nobody", async (t) => {
  const { begin, client, counts } = await manual(t, { fallback: assert.fail });
  assert.match((await begin("Get", { big: 1n }).ended).error.details, /serialization failure/);
  client.close();
  assert.match((await begin("Get", {}).ended).error.cause.message, /shut down/);
  counts({ failures: 0, ignored: 2 });
});

test("an error of key or of the fallback is the cause of an INTERNAL", async (t) => {
  for (const [options, message] of [
    [{ key: boom }, /boom/],
    [{ fallback: boom }, /boom/],
    [{ fallback() {} }, /must give a response/],
  ]) {
    const { error } = await (await manual(t, options)).begin("Get", { code: status.UNKNOWN }).ended;
    assert.equal(error.code, status.INTERNAL);
    assert.match(error.cause.message, message);
  }
});

test("key, failIf, ignore and retryIf see the call", async (t) => {
  const { begin, registry } = await manual(t, {
    key: (method) => method,
    failIf: ({ message }) => message?.ok,
    ignore: ({ code }) => code === status.INTERNAL,
    retryIf: ({ details }) => details !== "as asked",
    retries: 1,
  });
  for (const code of [status.OK, status.NOT_FOUND, status.INTERNAL, status.UNAVAILABLE]) {
    assert.equal((await begin("Get", { code }).ended).code, code);
  }
  assertHas(registry.snapshot().breakers["/test.Cases/Get"], { failures: 2, successes: 1, ignored: 1, retries: 0 });
});

test("an injected failure is UNAVAILABLE, and is retried as that is", async (t) => {
  const { begin, calls, counts } = await manual(t, { injectFailureRate: 1, retries: 1, retryDelay: 0 });
  const { error } = await begin("Get", {}).ended;
  assert.deepEqual([error.code, error.cause.constructor, calls], [status.UNAVAILABLE, InjectedError, []]);
  counts({ retries: 1 });
});

test("hedging is refused as an option, and not done for a registry that has it", async (t) => {
  for (const key of ["hedgeAfter", "hedge_after"]) {
    assert.throws(() => breakerInterceptor({ [key]: "1s" }), /does not take hedgeAfter/);
  }
  const { begin, calls, clock, counts } = await manual(t, {}, { defaults: { hedgeAfter: "1s" } });
  const { ended } = begin("Get", { hang: true });
  await until(() => calls.length === 1);
  clock.advance("1min");
  await settle();
  calls[0].callback(null, {});
  await ended;
  counts({ hedges: 0, successes: 1 });
});

test("an interceptor that is uncalled, or is the other client's, is refused with the cause", async (t) => {
  const client = new Client(`127.0.0.1:${await closedPort()}`, credentials.createInsecure());
  t.after(() => client.close());
  const call = (interceptor) =>
    client.makeUnaryRequest("/a.B/C", Buffer.from, String, "", { interceptors: [interceptor] }, assert.fail);
  const compose = (interceptor) => new Agent().compose(interceptor);
  for (const uncalled of [breakerInterceptor, forUndici]) {
    for (const use of [call, compose]) assert.throws(() => use(uncalled), /breakerInterceptor\(\), not/);
  }
  assert.throws(() => call(forUndici()), /libbreaker\/grpc/);
  assert.throws(() => compose(breakerInterceptor()), /libbreaker\/undici/);
});
