import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { after, beforeEach, test } from "node:test";
import { CircuitOpenError, ManualClock, Registry, TimeoutError } from "libbreaker";
import { breakerInterceptor } from "libbreaker/undici";
import { startServer } from "../../examples/demo/server.mjs";
import { endlessBodies, serve } from "./fetch-helpers.js";
import { assertHas, boom, settle, until } from "./helpers.js";
import { stats } from "./http-replay.js";
import { guarded, undici } from "./undici-clients.js";

const { url, close } = await startServer();
after(close);
beforeEach(() => fetch(`${url}/control/clear`));

function rig(options, inner) {
  const clock = new ManualClock();
  const registry = new Registry(null, { clock });
  const dispatcher = guarded({ ...options, registry }, inner);
  const snapshot = () => Object.values(registry.snapshot().breakers)[0];
  const request = (address, init) => undici.request(address, { ...init, dispatcher });
  return { dispatcher, request, clock, snapshot, counts: (expected) => assertHas(snapshot(), expected) };
}

test("as the global dispatcher it protects Node's own fetch", async (t) => {
  const before = undici.getGlobalDispatcher();
  t.after(() => undici.setGlobalDispatcher(before));
  undici.setGlobalDispatcher(rig({ consecutiveFailures: 2, retries: 1, retryDelay: 0 }).dispatcher);
  assert.equal(await (await fetch(`${url}/flaky/1`)).text(), "status 200");
  assert.equal((await fetch(`${url}/status/503`)).status, 503);
  await assert.rejects(fetch(url), ({ cause }) => cause instanceof CircuitOpenError);
  await assert.rejects(undici.request(url), CircuitOpenError);
});

test("fetch gets a fallback's headers, and can be aborted while it waits for a retry", async () => {
  const headers = [
    ["set-cookie", "a=1"],
    ["set-cookie", "b=2"],
    ["x-from", "cache"],
  ];
  const answering = rig({ fallback: () => new Response("cached", { headers }) });
  const response = await undici.fetch(`${url}/status/503`, { dispatcher: answering.dispatcher });
  assert.deepEqual([response.headers.getSetCookie(), response.headers.get("x-from")], [["a=1", "b=2"], "cache"]);

  const { dispatcher, clock, snapshot } = rig({ retries: 1, retryDelay: "1s" });
  const controller = new AbortController();
  const answer = undici.fetch(`${url}/status/503`, { dispatcher, signal: controller.signal });
  await until(() => snapshot()?.failures === 1);
  controller.abort();
  await assert.rejects(answer, { name: "AbortError" });
  clock.advance("1min");
  await settle();
  assertHas(snapshot(), { failures: 1, inFlight: 0 });
  assert.equal((await stats(url)).requests, 2);
});

test("a body that is not read holds the server back, and then arrives whole with its trailers", async (t) => {
  const SIZE = 32 << 20;
  let reply;
  const address = await serve(t, (_, response) => {
    reply = response;
    response.write(Buffer.alloc(SIZE));
    response.addTrailers({ "x-sum": "0" });
    response.end();
  });
  const { body, trailers } = await rig().request(address);
  await until(() => body.readableLength >= body.readableHighWaterMark);
  for (let turn = 0; turn < 100; turn++) await settle();
  assert.ok(body.readableLength < 1 << 20 && !reply.writableFinished);
  assert.deepEqual([(await body.arrayBuffer()).byteLength, trailers], [SIZE, { "x-sum": "0" }]);
});

test("a long failed response is whole after a slow fallback has given it back", async (t) => {
  const address = await serve(t, (_, response) => response.writeHead(503).end(Buffer.alloc(1 << 20)));
  const fallback = async ({ value }) => {
    for (let turn = 0; turn < 100; turn++) await settle();
    return value;
  };
  assert.equal((await (await rig({ fallback }).request(address)).body.arrayBuffer()).byteLength, 1 << 20);
});

test("a short response that is retried keeps its connection", async (t) => {
  const sockets = new Set();
  const address = await serve(t, ({ socket }, response) => sockets.add(socket) && response.writeHead(503).end("busy"));
  const { request, counts } = rig({ retries: 2, retryDelay: 0 }, new undici.Agent({ connections: 1 }));
  assert.equal(await (await request(address)).body.text(), "busy");
  counts({ failures: 3 });
  assert.equal(sockets.size, 1);
});

test("an upgrade is a success that holds no slot, and a refused one fails", async (t) => {
  const server = createServer((_, response) => response.writeHead(503).end());
  server.on("upgrade", (request, socket) => {
    if (request.url === "/busy") socket.end("HTTP/1.1 503 Busy\r\ncontent-length: 0\r\n\r\n");
    else socket.end("HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\nhello");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const origin = `http://127.0.0.1:${server.address().port}`;
  const { dispatcher, counts } = rig();
  const { socket } = await dispatcher.upgrade({ origin, path: "/", protocol: "echo" });
  counts({ successes: 1, inFlight: 0 });
  assert.equal(await text(socket), "hello");
  await assert.rejects(dispatcher.upgrade({ origin, path: "/busy", protocol: "echo" }), /bad upgrade/);
  counts({ failures: 1, inFlight: 0 });
});

test("early hints, pipelines and the redirect interceptor's history pass through", async (t) => {
  const address = await serve(t, (request, response) => {
    if (request.url === "/old") return response.writeHead(302, { location: "/new" }).end();
    response.writeEarlyHints({ link: "</a.css>; rel=preload" });
    request.pipe(response);
  });
  const { request, dispatcher, counts } = rig(
    {},
    new undici.Agent().compose(undici.interceptors.redirect({ maxRedirections: 1 })),
  );
  const hints = [];
  const { context, body } = await request(`${address}/old`, { onInfo: ({ statusCode }) => hints.push(statusCode) });
  await body.dump();
  assert.deepEqual([hints, context.history.at(0).pathname], [[103], "/old"]);
  const duplex = dispatcher.pipeline({ origin: address, path: "/", method: "PUT" }, ({ body }) => body);
  assert.equal(await text(duplex.end("there and back")), "there and back");
  counts({ successes: 2 });
});

test("a handler that throws ends its request, and does not count", async (t) => {
  const { address, closings } = await endlessBodies(t);
  const { dispatcher, counts } = rig();
  await assert.rejects(undici.stream(address, { dispatcher }, boom), /boom/);
  await closings[0];
  counts({ failures: 0, inFlight: 0 });
});

test("undici's own limit on a body counts as a timeout", async () => {
  const { dispatcher, counts } = rig();
  const streaming = undici.stream(`${url}/stall`, { dispatcher, bodyTimeout: 1 }, () => new PassThrough());
  await assert.rejects(streaming, { code: "UND_ERR_BODY_TIMEOUT" });
  counts({ timeouts: 1 });
});

test("a timeout in the queue of a full pool does not count, and the request is never sent", async (t) => {
  const { address, replies } = await endlessBodies(t);
  const agent = new undici.Agent({ connections: 1 });
  const { request, clock, counts } = rig({ timeout: "1s" }, agent);
  const { body } = await request(address);
  const queued = request(address);
  clock.advance("1s");
  await assert.rejects(queued, TimeoutError);
  replies[0].end();
  await body.dump();
  await agent.close();
  counts({ failures: 0, ignored: 1, inFlight: 0 });
  assert.equal(replies.length, 1);
});

test("an Idempotency-Key is found in every form of headers, and idempotent: false forbids a retry", async () => {
  const pair = ["Idempotency-Key", "7"];
  for (const [init, retries] of [
    [{ headers: pair }, 1],
    [{ headers: new Map([pair]) }, 1],
    [{ headers: [pair].values() }, 1],
    [{ headers: ["x-name", "idempotency-key"] }, 0],
    [{ headers: pair, body: ["once"].values() }, 0],
    [{ method: "GET", idempotent: false }, 0],
  ]) {
    const { request, counts } = rig({ retries: 1, retryDelay: 0 });
    await (await request(`${url}/status/503`, { method: "POST", ...init })).body.dump();
    counts({ retries });
  }
});

test("a Pool needs an origin or a key, unless undici tells the origin", async () => {
  const request = { path: "/status/200", method: "GET" };
  const send = (options, more) => guarded(options, new undici.Pool(url)).request({ ...request, ...more });
  assert.equal((await send({ key: () => "pool" })).statusCode, 200);
  assert.equal((await send({}, { origin: url })).statusCode, 200);
  const dispatch = breakerInterceptor()(assert.fail);
  const error = await new Promise((resolve) =>
    dispatch(request, { onRequestStart() {}, onResponseError: (_, error) => resolve(error) }),
  );
  assert.match(error.message, /give it an origin, or use the option key/);
});

test("the handlers of undici 6 are refused", () => {
  const dispatch = breakerInterceptor()(assert.fail);
  assert.throws(
    () => dispatch({ origin: url, path: "/", method: "GET" }, { onConnect() {} }),
    /needs undici 7 or later/,
  );
});

test("the errors of responseError are judged by their status and headers", async (t) => {
  const address = await serve(t, ({ url }, response) =>
    response.writeHead(Number(url.slice(1)), { "content-type": "text/plain", "retry-after": "60" }).end("no"),
  );
  const inner = new undici.Agent().compose(undici.interceptors.responseError());
  const { request, counts, snapshot } = rig(
    { retries: 1, retryDelay: 0, consecutiveFailures: 1, openFor: "1s" },
    inner,
  );
  await assert.rejects(request(`${address}/404`), { code: "UND_ERR_RESPONSE", statusCode: 404, body: "no" });
  counts({ successes: 1, failures: 0, retries: 0 });
  await assert.rejects(request(`${address}/503`), { statusCode: 503, body: "no" });
  counts({ failures: 1, inFlight: 0 });
  assert.ok(snapshot().retryAfter >= 60_000);
});

test("a loop that the redirect interceptor finds is a failure", async (t) => {
  const address = await serve(t, (_, response) => response.writeHead(302, { location: "/" }).end());
  const { request, counts } = rig({}, new undici.Agent().compose(undici.interceptors.redirect({ maxRedirections: 3 })));
  await assert.rejects(request(address), /Redirect loop/);
  counts({ failures: 1, ignored: 0 });
});
