// Bodies that break after the caller has got the response.
import assert from "node:assert/strict";
import { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { after, beforeEach, describe, test } from "node:test";
import { setTimeout as sleep, setImmediate as turn } from "node:timers/promises";
import * as lib from "libbreaker";
import undici from "undici";
import { startServer } from "../../examples/demo/server.mjs";
import { CHECKS, rigFor } from "./fetch-checks.js";
import { CLIENTS, endlessBodies, gc, guardedAt, NODE_FETCHES, serve, WEB_CLIENTS } from "./fetch-helpers.js";
import { assertHas, record } from "./helpers.js";

const { url, close } = await startServer();
after(close);

const TOO_SLOW = new DOMException("too slow", "TimeoutError");
const sink = () => new Writable({ write: (_piece, _encoding, done) => done() });

/** A request to the demo server takes longer than what another server has written takes to arrive. */
const arrival = async () => (await fetch(`${url}/api`)).text();

for (const [name, client] of Object.entries(WEB_CLIENTS)) {
  describe(name, () => {
    beforeEach(() => fetch(`${url}/control/clear`));

    for (const [title, check] of Object.entries(CHECKS)) test(title, () => check(rigFor(lib, client, url)));

    test("its own limit on a body is a timeout", async (t) => {
      const dispatcher = new undici.Agent({ bodyTimeout: 1 });
      t.after(() => dispatcher.destroy());
      const { send, snapshot } = guardedAt(url, { fetch: client.fetch });
      await assert.rejects((await send(`${url}/stall`, { dispatcher })).text(), TypeError);
      assertHas(snapshot(), { failures: 1, timeouts: 1 });
    });

    test("a body that is never read holds no slot, and its connection goes when it is collected", async (t) => {
      const { address, closings } = await endlessBodies(t);
      const { send, snapshot } = guardedAt(address, { fetch: client.fetch, maxConcurrent: 1, timeout: "1h" });
      const { signal } = new AbortController();
      await send(address).then(() => {});
      await send(address, { signal }).then(({ body }) => void body);
      const collector = setInterval(gc, 20);
      t.after(() => clearInterval(collector));
      await Promise.all(closings);
      assertHas(snapshot(), { inFlight: 0, successes: 2, failures: 0 });
    });

    test("a redirected form keeps its URL and its fields", async (t) => {
      const address = await serve(t, (request, response) => {
        if (request.url === "/") response.writeHead(302, { location: "/form" }).end();
        else response.writeHead(200, { "content-type": "application/x-www-form-urlencoded" }).end("item=teapot");
      });
      const response = await lib.wrapFetch({ fetch: client.fetch })(address);
      assertHas(response.clone(), { redirected: true, url: `${address}/form` });
      assert.deepEqual([...(await response.formData())], [["item", "teapot"]]);
    });
  });
}

for (const [name, client] of Object.entries(CLIENTS)) {
  describe(name, () => {
    test("a cut body's error is the caller's, the event's and the cause of the rejection", async (t) => {
      const { address, replies } = await endlessBodies(t);
      const { send, registry } = guardedAt(address, { fetch: client.fetch, consecutiveFailures: 1, openFor: "1h" });
      const events = record(registry, ["failure"]);
      const reading = (await send(address)).text();
      replies[0].destroy();
      const error = await reading.catch((thrown) => thrown);
      assert.equal(events.length, 1);
      // node-fetch wraps its stream's error.
      assert.ok(error.message.endsWith(events[0].error.message));
      await assert.rejects(send(address), { name: "CircuitOpenError", cause: events[0].error });
    });

    test("a body that was cut before it is read counts when it is", async (t) => {
      const { address, replies } = await endlessBodies(t);
      const { send, snapshot } = guardedAt(address, { fetch: client.fetch });
      const response = await send(address);
      replies[0].destroy();
      await arrival();
      assertHas(snapshot(), { failures: 0 });
      await assert.rejects(response.text());
      assertHas(snapshot(), { failures: 1 });
    });

    test("a body that cannot be unpacked is a failure", async (t) => {
      const address = await serve(t, (_, reply) => reply.writeHead(200, { "content-encoding": "gzip" }).end("plain"));
      const { send, snapshot } = guardedAt(address, { fetch: client.fetch });
      await assert.rejects((await send(address)).text());
      assertHas(snapshot(), { failures: 1 });
    });

    test("a failed status whose body is cut counts once", async (t) => {
      const { address, replies } = await endlessBodies(t, 503);
      const { send, snapshot } = guardedAt(address, { fetch: client.fetch });
      const reading = (await send(address)).text();
      replies[0].destroy();
      await assert.rejects(reading);
      assertHas(snapshot(), { failures: 1 });
    });

    test("a long download that keeps coming has not stalled, even if it is then cancelled", async (t) => {
      const { address, replies } = await endlessBodies(t);
      const clock = new lib.ManualClock();
      const { send, snapshot } = guardedAt(address, { fetch: client.fetch, clock, timeout: "1s" });
      const caller = new AbortController();
      const reading = (await send(address, { signal: caller.signal })).text();
      for (let piece = 0; piece < 5; piece++) {
        replies[0].write("more");
        await arrival();
        clock.advance("600ms");
      }
      caller.abort();
      await assert.rejects(reading, { name: "AbortError" });
      assertHas(snapshot(), { failures: 0 });
    });

    test("a body that stalls past the timeout counts once, and can still arrive", async (t) => {
      const { address, replies } = await endlessBodies(t);
      const clock = new lib.ManualClock();
      const { send, snapshot, registry } = guardedAt(address, { fetch: client.fetch, clock, timeout: "1s" });
      const events = record(registry, ["failure"]);
      const reading = (await send(address)).text();
      while (events.length === 0) await turn(clock.advance("1s"));
      replies[0].end(" and end");
      assert.equal(await reading, "start and end");
      assertHas(events[0].error, { name: "TimeoutError", breaker: address });
      assertHas(snapshot(), { failures: 1, timeouts: 1 });
    });

    test("a piece that came while this process was paused is no stall", async (t) => {
      const { address, replies } = await endlessBodies(t);
      const clock = new lib.ManualClock();
      const { send, snapshot } = guardedAt(address, { fetch: client.fetch, clock, timeout: "1s" });
      const reading = (await send(address)).text();
      await arrival();
      // Timers are where a real clock's alarms ring.
      await sleep(1);
      replies[0].end(" and end");
      clock.advance("1min");
      await reading;
      await sleep(1);
      assertHas(snapshot(), { failures: 0 });
    });

    test("each of two wrappers counts a cut body", async (t) => {
      const { address, replies } = await endlessBodies(t);
      const inner = guardedAt(address, { fetch: client.fetch });
      const outer = guardedAt(address, { fetch: inner.send });
      const reading = (await outer.send(address)).text();
      replies[0].destroy();
      await assert.rejects(reading);
      assert.deepEqual([inner.snapshot().failures, outer.snapshot().failures], [1, 1]);
    });
  });
}

const NODE_READS = {
  text: (response) => response.text(),
  json: (response) => response.json(),
  arrayBuffer: (response) => response.arrayBuffer(),
  blob: (response) => response.blob(),
  iteration: ({ body }) => body.toArray(),
  pipeline: ({ body }) => pipeline(body, sink()),
  events: ({ body }) => new Promise((_, reject) => body.on("data", () => {}).on("error", reject)),
};

for (const [name, client] of Object.entries(NODE_FETCHES)) {
  describe(name, () => {
    async function started(t, options, init) {
      const { address, replies } = await endlessBodies(t);
      const { send, snapshot } = guardedAt(address, { ...options, fetch: client.fetch });
      return { response: await send(address, init), reply: replies[0], snapshot };
    }

    for (const [path, read] of Object.entries(NODE_READS)) {
      test(`cut and stalled bodies, read by ${path}, open the circuit`, async (t) => {
        const { address, replies } = await endlessBodies(t);
        const { send, snapshot } = guardedAt(address, { fetch: client.fetch, consecutiveFailures: 3, openFor: "1h" });
        for (const end of ["destroy", "resetAndDestroy", "stall"]) {
          const caller = new AbortController();
          const failing = assert.rejects(read(await send(address, { signal: caller.signal })));
          await arrival();
          if (end === "stall") caller.abort(TOO_SLOW);
          else replies.at(-1).socket[end]();
          await failing;
        }
        assertHas(snapshot(), { state: "open", failures: 3, timeouts: 1 });
      });
    }

    test("a cut counts once for all clones", async (t) => {
      const { response, reply, snapshot } = await started(t);
      for (const each of [response.clone(), response]) each.text().catch(() => {});
      reply.destroy();
      while (snapshot().failures === 0) await turn();
      assertHas(snapshot(), { failures: 1, timeouts: 0 });
    });

    test("a clone that stalls is a timeout", async (t) => {
      const clock = new lib.ManualClock();
      const { response, snapshot } = await started(t, { clock, timeout: "1s" });
      response
        .clone()
        .text()
        .catch(() => {});
      // node-fetch will raise the end of the server there.
      response.body.on("error", () => {});
      while (snapshot().failures === 0) await turn(clock.advance("1s"));
      assertHas(snapshot(), { failures: 1, timeouts: 1 });
    });

    test("the caller's own trouble is no failure", async (t) => {
      const closing = () =>
        new Writable({
          write: function () {
            this.destroy();
          },
        });
      const troubles = {
        "bad JSON": ({ response, reply }) => reply.end() && assert.rejects(response.json()),
        "too large": ({ response }) => assert.rejects(response.text(), { type: "max-size" }),
        "a destination that closes": ({ response }) => assert.rejects(pipeline(response.body, closing())),
        destroyed: ({ response }) => response.body.resume().destroy(new Error("no longer wanted")),
        async "an early end"({ response }) {
          for await (const _ of response.body) break;
        },
      };
      for (const [trouble, cause] of Object.entries(troubles)) {
        const call = await started(t, { abandonedAfter: "1h" }, { size: trouble === "too large" ? 2 : 0 });
        await cause(call);
        await arrival();
        assert.equal(call.snapshot().failures, 0, trouble);
      }
    });

    test("a timeout that passes while nobody reads is no failure", async (t) => {
      const caller = new AbortController();
      const { response, snapshot } = await started(t, {}, { signal: caller.signal });
      caller.abort(TOO_SLOW);
      await assert.rejects(response.text());
      assertHas(snapshot(), { failures: 0 });
    });
  });
}

test("node-fetch 2's own limit on a body is a timeout", async () => {
  const { send, snapshot } = guardedAt(url, { fetch: CLIENTS["node-fetch 2"].fetch });
  const response = await send(`${url}/stall`);
  response.timeout = 1;
  await assert.rejects(response.text(), { type: "body-timeout" });
  assertHas(snapshot(), { failures: 1, timeouts: 1 });
});

test("a response of the user's own making works as they wrote it", async () => {
  class Parsed extends Response {
    json = async () => `parsed ${await this.text()}`;
  }
  const pieces = () => ReadableStream.from([Buffer.from("on"), Buffer.alloc(0), Buffer.from("e")]);
  const get = (response) => lib.wrapFetch({ fetch: async () => response })(url);
  assert.equal(await (await get(new Parsed("one"))).json(), "parsed one");
  assert.equal(await (await get(Object.freeze(new Response("one")))).text(), "one");
  assert.equal(await new Response((await get(new Response(pieces()))).body).text(), "one");
  assert.equal(await (await get({ status: 200, body: pieces(), text: async () => "one" })).text(), "one");
});
