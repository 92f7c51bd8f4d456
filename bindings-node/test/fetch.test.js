import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { Readable } from "node:stream";
import { after, beforeEach, test } from "node:test";
import { setImmediate as turn } from "node:timers/promises";
import * as lib from "libbreaker";
import { startServer } from "../../examples/demo/server.mjs";
import { endlessBodies, gc, guardedAt } from "./fetch-helpers.js";
import { expectHttpCase, httpCases } from "./http-expect.js";
import { hangsClosed, observe, stats } from "./http-replay.js";

const { CircuitOpenError, ConfigError, FailedResultError, ManualClock, wrapFetch } = lib;
const { url, close } = await startServer();
after(close);
beforeEach(() => fetch(`${url}/control/clear`));

const RETRYING = { retries: 2, retryDelay: 0 };

const guarded = (options) => guardedAt(url, options);

const bodiesSeen = async () => (await stats(url)).log.map(({ body }) => body);

for (const httpCase of httpCases) {
  test(httpCase.name, async () => expectHttpCase(httpCase, url, await observe(lib, url, httpCase)));
}

test("one probe closes the circuit", async () => {
  const clock = new ManualClock();
  const send = wrapFetch({ consecutiveFailures: 1, openFor: "5s", clock });
  await send(`${url}/status/503`);
  await assert.rejects(send(`${url}/api`), CircuitOpenError);
  clock.advance("5s");
  const [probe, other] = await Promise.allSettled([send(`${url}/api`), send(`${url}/api`)]);
  assert.equal(probe.value.status, 200);
  assert.ok(other.reason instanceof CircuitOpenError);
  assert.equal((await send(`${url}/api`)).status, 200);
  assert.equal((await stats(url)).requests, 3);
});

test("a dead origin does not block another", async () => {
  const dead = await startServer();
  await dead.close();
  const send = wrapFetch({ consecutiveFailures: 1, openFor: "1min" });
  await assert.rejects(send(dead.url), TypeError);
  await assert.rejects(send(dead.url), CircuitOpenError);
  assert.equal((await send(`${url}/api`)).status, 200);
});

test("key chooses the breaker", async () => {
  const { send, breakers } = guarded({ key: (request) => `${request.method} ${request.headers.get("tenant")}` });
  await send(`${url}/api`, { headers: { tenant: "a" } });
  await send(new Request(`${url}/api`, { method: "DELETE", headers: { tenant: "b" } }));
  assert.deepEqual(Object.keys(breakers()).sort(), ["DELETE b", "GET a"]);
});

test("credentials never become a name, even through a fetch that takes them", async () => {
  const address = "https://ann:p@ss@example.com/a@b";
  const sent = [];
  const fetch = async (input) => sent.push(input) && new Response();
  for (const [key, name] of [
    [undefined, "https://example.com"],
    [(request) => request.url, "https://example.com/a@b"],
  ]) {
    const { send, breakers } = guarded({ fetch, key });
    await send(address);
    assert.deepEqual(Object.keys(breakers()), [name]);
  }
  assert.deepEqual(sent, [address, address]);
});

test("a malformed request is the caller's TypeError, and counts against nobody", async () => {
  const { send, breakers } = guarded({ fallback: () => new Response() });
  await assert.rejects(send("no url"), TypeError);
  await assert.rejects(send(url.replace("//", "//ann:secret@")), TypeError);
  await assert.rejects(send(url, { body: "a GET has none" }), TypeError);
  await assert.rejects(send(url, { headers: { "bad name": "x" } }), TypeError);
  assert.deepEqual(Object.keys(breakers()), []);
});

test("a bad option is refused at once", () => {
  assert.throws(() => wrapFetch({ timeot: "1s" }), ConfigError);
  assert.throws(() => wrapFetch({ failureRate: 50 }), ConfigError);
  for (const name of ["fetch", "key", "registry"]) {
    assert.throws(() => wrapFetch({ [name]: {} }), { name: "ConfigError", message: new RegExp(`^${name} must be a`) });
  }
});

test("a Request is retried with its body, as the input or as the init", async () => {
  const { send } = guarded(RETRYING);
  const address = `${url}/echo?status=503`;
  const request = () => new Request(address, { method: "PUT", body: "order" });
  assert.equal(await (await send(request(), { method: undefined })).text(), "order");
  assert.equal(await (await send(address, request())).text(), "order");
  assert.deepEqual(await bodiesSeen(), Array(6).fill("order"));
});

test("a Request is copied only if it may be retried", async () => {
  for (const retries of [0, 1]) {
    const request = new Request(`${url}/echo`, { method: "PUT", body: "order" });
    assert.equal(await (await guarded({ retries }).send(request)).text(), "order");
    assert.equal(request.bodyUsed, retries === 0);
  }
});

test("a form is sent again whole", async () => {
  const body = new FormData();
  body.set("item", "teapot");
  await guarded(RETRYING).send(`${url}/status/503`, { method: "PUT", body });
  assert.equal((await bodiesSeen()).filter((text) => text.includes("teapot")).length, 3);
});

test("a streamed body is sent once", async () => {
  const { send } = guarded(RETRYING);
  for (const body of [new Blob(["web"]).stream(), Readable.from([Buffer.from("node")])]) {
    assert.equal((await send(`${url}/status/503`, { method: "PUT", body, duplex: "half" })).status, 503);
  }
  assert.deepEqual(await bodiesSeen(), ["web", "node"]);
});

test("a retry goes to the URL as it was when the call was made", async () => {
  const address = new URL(`${url}/flaky/1`);
  const responding = guarded(RETRYING).send(address);
  address.pathname = "/status/404";
  assert.equal((await responding).status, 200);
});

test("what fetch is told reaches it, known or not", async () => {
  let received;
  const send = wrapFetch({
    async fetch(input, init) {
      received = { request: new Request(input, init), init };
      return new Response();
    },
  });
  await send(new Request(url, { referrerPolicy: "no-referrer", redirect: "manual" }), { next: { revalidate: 5 } });
  assert.equal(received.request.referrerPolicy, "no-referrer");
  assert.equal(received.request.redirect, "manual");
  assert.deepEqual(received.init.next, { revalidate: 5 });
});

test("it can replace the global fetch", async (t) => {
  t.mock.method(globalThis, "fetch", wrapFetch());
  assert.equal((await fetch(`${url}/api`)).status, 200);
});

test("responses dropped for a retry are released, and the last is not", async (t) => {
  const { address, closings } = await endlessBodies(t, 503);
  const response = await guarded(RETRYING).send(address);
  await Promise.all(closings.slice(0, 2));
  const { value } = await response.body.getReader().read();
  assert.equal(Buffer.from(value).toString(), "start");
});

test("the timeout ends with the headers, and the caller's signal goes on to the body", async (t) => {
  const { address } = await endlessBodies(t, 200);
  const clock = new ManualClock();
  const caller = new AbortController();
  const response = await wrapFetch({ timeout: "1s", clock })(address, { signal: caller.signal });
  const reading = response.text();
  clock.advance("1min");
  assert.equal(await Promise.race([reading, turn("pending")]), "pending");
  caller.abort();
  await assert.rejects(reading, { name: "AbortError" });
});

test("AbortSignal.timeout ends a body that hangs, though nobody else holds the signal", async (t) => {
  const { address } = await endlessBodies(t, 200);
  const collector = setInterval(gc, 20);
  t.after(() => clearInterval(collector));
  const reading = wrapFetch()(address, { signal: AbortSignal.timeout(300) }).then((response) => response.text());
  await assert.rejects(reading, { name: "TimeoutError" });
});

test("a long-lived signal has one listener for all bodies, and none once they are gone", async () => {
  const { signal } = new AbortController();
  const send = wrapFetch();
  const listeners = () => getEventListeners(signal, "abort").length;
  await Promise.all(Array.from({ length: 20 }, async () => (await send(`${url}/api`, { signal })).text()));
  assert.ok(listeners() <= 1);
  for (let round = 0; round < 100 && listeners() > 0; round++) await turn(gc());
  assert.equal(listeners(), 0);
});

test("a cancelled request closes its connection, with no failure or fallback", async () => {
  const { send, snapshot } = guarded({ abandonedAfter: "1h", fallback: () => new Response() });
  const caller = new AbortController();
  const responding = send(new Request(`${url}/hang`, { signal: caller.signal }));
  while ((await stats(url)).hanging === 0) await turn();
  const reason = new Error("no longer wanted");
  caller.abort(reason);
  await assert.rejects(responding, (error) => error === reason);
  await hangsClosed(url, 1);
  assert.deepEqual([snapshot().ignored, snapshot().failures], [1, 0]);
});

test("AbortSignal.timeout around a hung server opens the circuit", async () => {
  const { send, snapshot } = guarded({ consecutiveFailures: 1, openFor: "1min" });
  await assert.rejects(send(`${url}/hang`, { signal: AbortSignal.timeout(20) }), { name: "TimeoutError" });
  assert.equal(snapshot().state, "open");
});

test("a fallback gets the failed response, and then the rejection", async () => {
  const fallback = async (error) =>
    new Response(error instanceof FailedResultError ? `saw ${await error.value.text()}` : error.reason);
  const { send } = guarded({ consecutiveFailures: 1, openFor: "1min", fallback });
  assert.equal(await (await send(`${url}/status/503`)).text(), "saw status 503");
  assert.equal(await (await send(`${url}/status/503`)).text(), "open");
});

test("failIf adds failures and retryIf narrows retries", async () => {
  const { send, snapshot } = guarded({
    ...RETRYING,
    failIf: (response) => response.status === 403,
    retryIf: (error) => error.value.status !== 500,
  });
  await send(`${url}/status/403`);
  await send(`${url}/status/500`);
  assert.deepEqual([snapshot().failures, snapshot().retries], [4, 2]);
});
