// Requests that are held up on the caller's side: by their own upload, or by a full pool.
import assert from "node:assert/strict";
import http from "node:http";
import { PassThrough, Readable } from "node:stream";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ManualClock, TimeoutError, wrapFetch } from "libbreaker";
import undici from "undici";
import { CLIENTS, guardedAt, serve, WEB_CLIENTS } from "./fetch-helpers.js";
import { assertHas, hang, record } from "./helpers.js";

async function until(condition) {
  while (!condition()) await sleep(1);
}

const timesOut = (call) => assert.rejects(call, TimeoutError);
const put = (body, headers) => ({ method: "PUT", body, duplex: "half", headers });

/** A server that answers nothing by itself, behind a breaker on a manual clock. */
async function rig(t, { fetch }, options) {
  const [requests, replies, clock] = [[], [], new ManualClock()];
  const address = await serve(t, (request, reply) => requests.push(request) && replies.push(reply));
  return { address, requests, replies, clock, ...guardedAt(address, { fetch, clock, timeout: 1000, ...options }) };
}

for (const [name, client] of Object.entries(CLIENTS)) {
  const web = name in WEB_CLIENTS;
  const uploads = { "a Readable": (address, source) => [address, put(source)] };
  if (web) {
    uploads["a web stream"] = (address, source) => [address, put(Readable.toWeb(source))];
    uploads["a Request"] = (address, source) => [new client.Request(address, put(Readable.toWeb(source)))];
    uploads["a generator"] = (address, source) => [address, put(source[Symbol.asyncIterator]())];
  }

  /** The `init` for a pool of one connection. */
  function poolOfOne(t, connect) {
    const pool = web ? new undici.Agent({ connections: 1, connect }) : new http.Agent({ maxSockets: 1 });
    if (connect && !web) pool.createConnection = () => new PassThrough({ transform() {} });
    t.after(() => void pool.destroy());
    return web ? { dispatcher: pool } : { agent: name.endsWith("2") ? pool : () => pool };
  }

  describe(name, () => {
    for (const [kind, request] of Object.entries(uploads)) {
      test(`an upload that waits for ${kind} is neutral, and one that has ended is not`, async (t) => {
        const { address, requests, clock, send, snapshot } = await rig(t, client);
        for (const [at, method] of ["write", "end"].entries()) {
          const source = new PassThrough().on("error", () => {});
          source[method]("start");
          const call = timesOut(send(...request(address, source)));
          await until(() => (method === "end" ? requests[at]?.complete : requests[at]?.readableLength));
          clock.advance(1000);
          await call;
          assertHas(snapshot(), { ignored: 1, timeouts: at });
        }
      });

      test(`a server that stops reading ${kind} counts`, async (t) => {
        const { address, requests, clock, send, snapshot } = await rig(t, client);
        let [given, seen] = [0, 0];
        const read = () => source.push(++given > 64 ? null : Buffer.alloc(1 << 20));
        const source = new Readable({ read, objectMode: true, highWaterMark: 1 }).on("error", () => {});
        const call = timesOut(send(...request(address, source)));
        await until(() => requests.length);
        while (seen < given) [seen] = [given, await sleep(50)];
        clock.advance(1000);
        await call;
        assertHas(snapshot(), { ignored: 0, timeouts: 1 });
      });
    }

    test("the caller's own timeout of a stalled upload is a neutral cancellation", async (t) => {
      const { address, requests, send, snapshot, registry } = await rig(t, client);
      const [source, caller] = [new PassThrough().on("error", () => {}), new AbortController()];
      const events = record(registry, ["completed"]);
      source.write("start");
      const call = send(address, { ...put(source), signal: caller.signal });
      await until(() => requests[0]?.readableLength);
      caller.abort(new DOMException("too slow", "TimeoutError"));
      await assert.rejects(call, /too slow/);
      await until(() => requests[0].destroyed);
      assertHas(snapshot(), { ignored: 1, failures: 0 });
      assert.equal(events[0].status, "cancelled");
    });

    test(`a Content-Length that is too short is ${web ? "refused" : "replaced"}`, async (t) => {
      const address = await serve(t, (request, reply) => request.resume().on("end", () => reply.end()));
      const { send, snapshot } = guardedAt(address, { fetch: client.fetch });
      const bodies = ["日本語", Buffer.from("order"), new URLSearchParams({ item: "teapot" })];
      for (const body of web ? [...bodies, new Blob(["order"])] : bodies) {
        const call = send(address, put(body, { "content-length": "3" }));
        await (web ? assert.rejects(call, ({ cause }) => /content-length/.test(cause.message)) : call);
      }
      assertHas(snapshot(), { failures: 0, successes: web ? 0 : 3 });
    });

    if (web) {
      test("an upload whose generator throws is neutral", async (t) => {
        const { address, send, snapshot } = await rig(t, client);
        async function* pieces() {
          yield Buffer.from("start");
          throw new Error("the gateway's client has left");
        }
        await assert.rejects(send(address, put(pieces())), TypeError);
        assertHas(snapshot(), { ignored: 1, failures: 0 });
      });
    }

    test("of the timeouts in a full pool, only that of the request which was sent counts", async (t) => {
      const fallback = (error) => new Response(error.name);
      const { address, requests, clock, send, snapshot } = await rig(t, client, { fallback });
      const init = poolOfOne(t);
      const calls = Array.from({ length: 5 }, async () => (await send(address, init)).text());
      await until(() => requests.length);
      clock.advance(1000);
      assert.deepEqual(await Promise.all(calls), Array(5).fill("TimeoutError"));
      assertHas(snapshot(), { timeouts: 1, ignored: 4 });
    });

    test("a request that got its connection late is excused, as after a pause", async (t) => {
      const { address, requests, replies, send, snapshot } = await rig(t, client, { clock: undefined, timeout: "1h" });
      const [init, caller, began] = [poolOfOne(t), new AbortController(), performance.now()];
      const [first, second] = [send(address, init), send(address, { ...init, signal: caller.signal })];
      await until(() => requests.length);
      await sleep(300 + performance.now() - began);
      replies[0].end();
      await (await first).text();
      await until(() => requests[1]);
      caller.abort(new DOMException("too slow", "TimeoutError"));
      await assert.rejects(second, /too slow/);
      assertHas(snapshot(), { successes: 1, ignored: 1, timeouts: 0 });
    });

    for (const [fault, connect] of Object.entries({ "a hung server": undefined, "a connect that hangs": hang })) {
      test(`${fault} opens the circuit through a full pool`, async (t) => {
        const { address, send, snapshot } = await rig(t, client, {
          clock: undefined,
          timeout: 200,
          consecutiveFailures: 5,
        });
        const [init, calls] = [poolOfOne(t, connect), []];
        while (snapshot()?.state !== "open") {
          assert.ok(calls.push(assert.rejects(send(address, init))) < 2000, "the circuit has stayed closed");
          await sleep(5);
        }
        await Promise.all(calls);
      });
    }
  });
}

test("a Content-Length that is right is left as it is", async () => {
  const echo = async (_, { headers }) => new Response(headers.get("content-length"));
  const response = await wrapFetch({ fetch: echo })("http://example.test", put("日本語", { "content-length": "9" }));
  assert.equal(await response.text(), "9");
});
