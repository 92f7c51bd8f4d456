// Requests, through each client that people give to wrapFetch in Node.
import assert from "node:assert/strict";
import { PassThrough, Readable, Stream } from "node:stream";
import { after, beforeEach, describe, test } from "node:test";
import * as lib from "libbreaker";
import undici from "undici";
import { startServer } from "../../examples/demo/server.mjs";
import { CLIENTS, endlessBodies, guardedAt, NODE_FETCHES, serve, WEB_CLIENTS } from "./fetch-helpers.js";
import { assertHas, closedPort } from "./helpers.js";
import { stats } from "./http-replay.js";

const { url, close } = await startServer();
after(close);
const clear = () => fetch(`${url}/control/clear`);

const RETRYING = { retries: 2, retryDelay: 0 };
const bodiesSeen = async () => (await stats(url)).log.map(({ body }) => body);

/** The caller gets the client's own error, and nothing else happens. */
async function assertNeutral(client, ...request) {
  const { send, breakers } = guardedAt(url, { ...RETRYING, fetch: client.fetch, fallback: () => new Response() });
  await assert.rejects(send(...request), (error) => !(error instanceof lib.BreakerError));
  for (const snapshot of Object.values(breakers())) assertHas(snapshot, { failures: 0, retries: 0 });
}

for (const [name, client] of Object.entries(CLIENTS)) {
  const guarded = (options, origin = url) => guardedAt(origin, { ...options, fetch: client.fetch });

  const put = (body) => ({ method: "PUT", body, duplex: "half" });
  /** The ways to send a Node stream. */
  const uploads = [(address, source) => [address, put(source)]];
  if (name in WEB_CLIENTS) {
    uploads.push((address, source) => [address, put(Readable.toWeb(source))]);
    uploads.push((address, source) => [new client.Request(address, put(Readable.toWeb(source)))]);
  }

  describe(name, () => {
    beforeEach(clear);

    test("its Request is retried with its body and headers", async () => {
      const init = { method: "POST", body: "order", headers: { "idempotency-key": "7" } };
      const response = await guarded(RETRYING).send(new client.Request(`${url}/echo?status=503`, init));
      assert.ok(response instanceof client.Response);
      assert.equal(await response.text(), "order");
      assert.deepEqual(await bodiesSeen(), Array(3).fill("order"));
    });

    test("its Request may be the init", async () => {
      const init = new client.Request(url, { method: "PUT", body: "order" });
      assert.equal(await (await guarded().send(`${url}/echo`, init)).text(), "order");
    });

    test("its Request's signal cancels the call", async () => {
      const request = new client.Request(`${url}/api`, { signal: AbortSignal.abort() });
      await assert.rejects(guarded().send(request), { name: "AbortError" });
    });

    test("a request that it refuses is neutral", async () => {
      await assertNeutral(client, `${url}/api`, { headers: { name: "a\x01b" } });
      await assertNeutral(client, url.replace("http", "ftp"));
      await assertNeutral(client, "file:///no-such-file");
      await assertNeutral(client, new client.Request(url, { method: "PUT", body: "order" }), { method: "GET" });
      const used = new client.Request(url, { method: "PUT", body: "order" });
      await used.text();
      await assertNeutral(client, used);
      // Each client takes only its own.
      await assertNeutral(client, name === "undici" ? new Request(url) : new undici.Request(url));
      if (name !== "node-fetch 2") await assertNeutral(client, url.replace("//", "//ann:secret@"));
      assert.equal((await stats(url)).requests, 0);
    });

    test("network errors are failures, and are retried", async (t) => {
      const redirecting = await serve(t, (_, response) =>
        response.writeHead(302, { location: url.replace("http", "ftp") }).end(),
      );
      for (const address of [`http://127.0.0.1:${await closedPort()}`, `${url}/reset`, redirecting]) {
        const { send, snapshot } = guarded(RETRYING, new URL(address).origin);
        await assert.rejects(send(address));
        assertHas(snapshot(), { failures: 3, ignored: 0 });
      }
    });

    test("a reset during an upload is a failure", async (t) => {
      const address = await serve(t, (request) => request.once("data", () => request.socket.resetAndDestroy()));
      for (const request of uploads) {
        const { send, snapshot } = guarded({}, address);
        const source = new PassThrough();
        source.write("start");
        await assert.rejects(send(...request(address, source)));
        assertHas(snapshot(), { failures: 1, ignored: 0 });
      }
    });

    // node-fetch 2 does not notice, and waits.
    if (name !== "node-fetch 2") {
      test("an upload whose own stream fails is neutral", async (t) => {
        for (const request of uploads) {
          const source = new PassThrough();
          source.write("start");
          const address = await serve(t, () => source.destroy(new Error("the gateway's client has left")));
          await assertNeutral(client, ...request(address, source));
        }
      });
    }

    test("responses replaced by a retry are released, and the last is not", async (t) => {
      const { address, closings, replies } = await endlessBodies(t, 503);
      const response = await guarded(RETRYING).send(address);
      await Promise.all(closings.slice(0, 2));
      replies[2].end(" and end");
      assert.equal(await response.text(), "start and end");
    });
  });
}

for (const [name, client] of Object.entries(WEB_CLIENTS)) {
  describe(name, () => {
    test("a header that it forbids is neutral", async () => {
      for (const header of ["connection", "keep-alive", "transfer-encoding", "upgrade", "expect", "content-length"]) {
        await assertNeutral(client, `${url}/api`, { method: "PUT", body: "order", headers: { [header]: "a b" } });
      }
      await assertNeutral(client, `${url}/api`, { method: "PUT", body: "order", headers: { "content-length": "9" } });
    });

    test("a Node stream without duplex, or one that was read, is neutral", async () => {
      const body = Readable.from(["order"]);
      await assertNeutral(client, url, { method: "PUT", body });
      await body.toArray();
      await assertNeutral(client, url, { method: "PUT", body, duplex: "half" });
    });

    test("a Request's own dispatcher sends every attempt, unless the init has one", async (t) => {
      const sent = [];
      const agent = new undici.Agent();
      t.after(() => agent.destroy());
      const named = (label) => ({ dispatch: (...request) => sent.push(label) && agent.dispatch(...request) });
      const { send } = guardedAt(url, { ...RETRYING, fetch: client.fetch });
      const request = (init) => new client.Request(`${url}/status/503`, { ...init, dispatcher: named("own") });
      await send(request());
      await send(request({ method: "PUT", body: "order" }));
      await send(request({ method: "PUT", body: "order" }), { dispatcher: named("init") });
      assert.deepEqual(sent, [...Array(6).fill("own"), ...Array(3).fill("init")]);
    });

    test("a closed dispatcher is neutral", async () => {
      const dispatcher = new undici.Agent();
      await dispatcher.close();
      await assertNeutral(client, url, { dispatcher });
    });

    test("a dispatcher with no room is neutral, and gets the fallback", async (t) => {
      const dispatcher = new undici.Agent({ maxOrigins: 1 });
      t.after(() => dispatcher.destroy());
      const { send, snapshot } = guardedAt(url, { fetch: client.fetch, fallback: () => new Response("spare") });
      await send((await endlessBodies(t)).address, { dispatcher });
      assert.equal(await (await send(url, { dispatcher })).text(), "spare");
      assertHas(snapshot(), { failures: 0, ignored: 1 });
    });
  });
}

for (const [name, client] of Object.entries(NODE_FETCHES)) {
  describe(name, () => {
    beforeEach(clear);

    test("a Request's own agent is asked for every attempt", async (t) => {
      const agent = t.mock.fn();
      const request = new client.Request(`${url}/status/503`, { method: "PUT", body: "order", agent });
      await guardedAt(url, { ...RETRYING, fetch: client.fetch }).send(request);
      assert.equal(agent.mock.callCount(), 3);
    });

    test("a Request with a stream is sent once", async () => {
      const request = new client.Request(`${url}/status/503`, { method: "PUT", body: Readable.from(["order"]) });
      await guardedAt(url, { ...RETRYING, fetch: client.fetch }).send(request);
      assert.deepEqual(await bodiesSeen(), ["order"]);
    });

    test("a stream of the old kind, as the form-data package makes, is sent once", async () => {
      const body = Object.assign(new Stream(), { readable: true, pipe: (request) => request.end("order") });
      await guardedAt(url, { ...RETRYING, fetch: client.fetch }).send(`${url}/status/503`, { method: "PUT", body });
      assert.deepEqual(await bodiesSeen(), ["order"]);
    });

    test("a response that was cloned is released for a retry too", async (t) => {
      const { address, closings, replies } = await endlessBodies(t, 503);
      const retryIf = ({ value }) => value.clone();
      const response = await lib.wrapFetch({ retries: 1, retryDelay: 0, retryIf, fetch: client.fetch })(address);
      await closings[0];
      replies[1].end(" and end");
      assert.equal(await response.text(), "start and end");
    });

    test("a response replaced by the fallback is released, unless the fallback uses its body", async (t) => {
      const { address, closings, replies } = await endlessBodies(t, 503);
      const answer = (fallback) => lib.wrapFetch({ fetch: client.fetch, fallback })(address);
      await answer(() => new client.Response("spare"));
      await closings[0];
      const uses = [({ value }) => value, ({ value }) => value.clone(), ({ value }) => new client.Response(value.body)];
      for (const fallback of uses) {
        const response = await answer(fallback);
        replies.at(-1).end(" and end");
        assert.equal(await response.text(), "start and end");
      }
    });
  });
}

test("another client's TypeError is a failure", async () => {
  for (const message of ["Failed to fetch", "Network request failed", "Load failed"]) {
    const { send, snapshot } = guardedAt(url, { fetch: () => Promise.reject(new TypeError(message)) });
    await assert.rejects(send(url), TypeError);
    assertHas(snapshot(), { failures: 1 });
  }
});
