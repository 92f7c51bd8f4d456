// What guardAxios and the undici interceptor have in common.
import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { createReadStream } from "node:fs";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { after, describe, test } from "node:test";
import * as lib from "libbreaker";
import { startServer } from "../../examples/demo/server.mjs";
import { axiosClient } from "./axios-client.js";
import { endlessBodies, serve } from "./fetch-helpers.js";
import { assertHas, closedPort, deferred, until, warnings } from "./helpers.js";
import { expectHttpCase, httpCases } from "./http-expect.js";
import { observe } from "./http-replay.js";
import { UNDICI_CLIENTS, undiciFetch } from "./undici-clients.js";

const { ConfigError, FailedResultError, ManualClock, Registry, TimeoutError } = lib;

const STREAMING = {
  "axios's http adapter with streams": axiosClient("http", "stream"),
  "axios's fetch adapter with streams": axiosClient("fetch", "stream"),
  ...UNDICI_CLIENTS,
};
const CLIENTS = {
  "axios's http adapter": axiosClient("http"),
  "axios's fetch adapter": axiosClient("fetch"),
  ...STREAMING,
};

function rig(client, options) {
  const clock = new ManualClock();
  const registry = new Registry(null, { clock });
  const counts = (expected) => assertHas(Object.values(registry.snapshot().breakers)[0], expected);
  return { send: client.connect({ ...options, registry }), clock, registry, counts };
}

/** A server that answers only when the test does, through `replies`. */
async function silent(t) {
  const replies = [];
  return { replies, address: await serve(t, (_, response) => replies.push(response)) };
}

// Each has a server of its own, so that their waits for real timeouts overlap.
describe("the shared cases", { concurrency: true }, () => {
  for (const [name, client] of Object.entries({ ...CLIENTS, "undici's fetch": undiciFetch })) {
    describe(name, { concurrency: 1 }, async () => {
      const { url, close } = await startServer();
      after(close);
      for (const httpCase of httpCases) {
        if (client === undiciFetch && httpCase.snapshot.retries && httpCase.requests[0].body) {
          test(`unlike "${httpCase.name}", a body from fetch is sent once`, async () => {
            assert.equal((await observe(lib, url, httpCase, client)).stats.requests, 1);
          });
        } else {
          test(httpCase.name, async () => expectHttpCase(httpCase, url, await observe(lib, url, httpCase, client)));
        }
      }
    });
  }
});

for (const [name, client] of Object.entries(CLIENTS)) {
  describe(name, () => {
    test("a hedge wins, and the first request is closed", async (t) => {
      const { address, replies } = await silent(t);
      const { send, clock, counts } = rig(client, { hedgeAfter: "1s" });
      const answer = send(address);
      await until(() => replies.length === 1);
      clock.advance("1s");
      await until(() => replies.length === 2);
      const closed = once(replies[0], "close");
      replies[1].end("second");
      assert.deepEqual(await answer, { status: 200, text: "second" });
      await closed;
      counts({ successes: 1, failures: 0, inFlight: 0 });
    });

    test("a POST is not hedged, and its timeout closes it and frees its slot", async (t) => {
      const { address, replies } = await silent(t);
      const { send, clock, registry, counts } = rig(client, { hedgeAfter: "1s", timeout: "5s" });
      const answer = send(address, { method: "POST", body: "order" });
      await until(() => replies.length === 1);
      const closed = once(replies[0], "close");
      clock.advance("5s");
      await assert.rejects(answer, TimeoutError);
      await closed;
      await until(() => registry.get(address).snapshot().inFlight === 0);
      counts({ timeouts: 1, hedges: 0 });
    });

    test("the fallback answers for a failed status and for a rejection", async (t) => {
      const address = await serve(t, (_, response) => response.writeHead(503).end());
      const errors = [];
      const fallback = (error) => errors.push(error) && client.answer(203, "cached");
      const { send } = rig(client, { consecutiveFailures: 1, fallback });
      for (const _ of [1, 2]) assert.deepEqual(await send(address), { status: 203, text: "cached" });
      assert.ok(errors[0] instanceof FailedResultError);
      assert.deepEqual([client.statusOf(errors[0].value), errors[1].reason], [503, "open"]);
    });

    test("a fallback may give the failed response back, but not just anything", async (t) => {
      const address = await serve(t, (_, response) => response.writeHead(503).end("busy"));
      assert.deepEqual(await client.connect({ fallback: ({ value }) => value })(address), {
        status: 503,
        text: "busy",
      });
      await assert.rejects(client.connect({ fallback: () => "text" })(address), /the fallback for \w+ must give/);
    });

    test("an abort ends a running request and a queued one, and counts against nobody", async (t) => {
      const { address, replies } = await silent(t);
      const { send, counts } = rig(client, { maxConcurrent: 1, maxWait: "1h", fallback: assert.fail });
      const [first, second] = [new AbortController(), new AbortController()];
      const [running, queued] = [first, second].map(({ signal }) => send(address, { signal }));
      await until(() => replies.length === 1);
      counts({ inFlight: 1, queued: 1 });
      second.abort();
      await assert.rejects(queued, { name: /^(Canceled|Abort)Error$/ });
      const closed = once(replies[0], "close");
      first.abort();
      await assert.rejects(running, { name: /^(Canceled|Abort)Error$/ });
      await closed;
      counts({ failures: 0, inFlight: 0, queued: 0 });
      assert.deepEqual([replies.length, getEventListeners(second.signal, "abort")], [1, []]);
    });

    test("an uploaded stream is sent once", async (t) => {
      const address = await serve(t, (request, response) => request.pipe(response.writeHead(503)));
      const { send, counts } = rig(client, { retries: 2, retryDelay: 0 });
      const body = Readable.from([Buffer.from("order")]);
      assert.deepEqual(await send(address, { method: "PUT", body }), { status: 503, text: "order" });
      counts({ failures: 1, retries: 0 });
    });

    test("an upload that is never sent is closed, unless a fallback reads it or a server owns it", async (t) => {
      const connect = (fallback) => client.connect({ mode: "force_open", fallback });
      const put = (send, body) => send(relay, { method: "PUT", body });
      const cached = connect(() => client.answer(200, "cached"));
      const relay = await serve(t, async (request, response) => response.end((await put(cached, request)).text));
      assert.equal(await (await fetch(relay, { method: "PUT", body: "order" })).text(), "cached");

      for (const send of [connect(), cached, client.connect({ key: assert.fail })]) {
        const body = createReadStream(new URL(import.meta.url));
        await put(send, body).catch(() => {});
        await until(() => body.closed);
      }

      const body = new Readable({ read() {} });
      let kept;
      const keeping = connect(() => {
        kept = text(body);
        return client.answer(202, "kept");
      });
      await put(keeping, body);
      await until(() => kept);
      body.push("order");
      body.push(null);
      assert.equal(await kept, "order");
    });

    test("an upload that fails or stalls does not count", async (t) => {
      const { address, replies } = await silent(t);
      const { send, clock, counts } = rig(client, { timeout: "1s" });
      const endings = [(body) => body.destroy(new Error("disk")), () => clock.advance("1s")];
      for (const [index, end] of endings.entries()) {
        const body = new Readable({ read() {} });
        body.push("start");
        const answer = send(address, { method: "PUT", body });
        await until(() => replies.length > index);
        end(body);
        await assert.rejects(answer);
      }
      counts({ failures: 0, ignored: 2 });
    });

    test("an upload that fails while it is queued ends only its own request", async (t) => {
      const { address, replies } = await silent(t);
      const { send, counts } = rig(client, { maxConcurrent: 1, maxWait: "1h" });
      const body = new Readable({ read() {} });
      const [first, second] = [send(address), assert.rejects(send(address, { method: "PUT", body }), /disk/)];
      await until(() => replies.length === 1);
      body.destroy(new Error("disk"));
      replies[0].end();
      await Promise.all([first, second]);
      counts({ failures: 0, successes: 1, inFlight: 0 });
    });

    test("a malformed request does not count, but a refused connection does", async () => {
      const address = `http://127.0.0.1:${await closedPort()}`;
      const { send, counts } = rig(client, { retries: 1, retryDelay: 0 });
      await assert.rejects(send(address, { method: "NOT A METHOD" }));
      counts({ failures: 0, ignored: 1 });
      await assert.rejects(send(address));
      counts({ failures: 2, retries: 1 });
    });

    test("key names the breaker, and failIf adds a failure", async (t) => {
      const address = await serve(t, (_, response) => response.writeHead(202).end());
      const failIf = (response) => client.statusOf(response) === 202;
      const { send, registry } = rig(client, { key: ({ method }) => method.toUpperCase(), failIf });
      assert.equal((await send(address)).status, 202);
      assert.equal(registry.snapshot().breakers.GET.failures, 1);
    });

    test("options that cannot work are refused by name", () => {
      for (const key of ["state", "storage", "fetch", "key", "fallback", "registry", "timeot"]) {
        assert.throws(() => client.connect({ [key]: {} }), { constructor: ConfigError, message: new RegExp(key) });
      }
      assert.throws(() => client.connect("fast"), /must be an object/);
    });
  });
}

for (const [name, client] of Object.entries(STREAMING)) {
  describe(`bodies from ${name}`, () => {
    test("the responses that a retry and a fallback replace are released", async (t) => {
      const { address, closings } = await endlessBodies(t, 503);
      const { send, counts } = rig(client, { retries: 1, retryDelay: 0, fallback: () => client.answer(200, "cached") });
      assert.equal((await send(address)).text, "cached");
      assert.equal((await Promise.all(closings)).length, 2);
      counts({ failures: 2, inFlight: 0 });
    });

    test("a body outlasts the timeout and holds no slot, and the caller can still abort it", async (t) => {
      const { address, closings, replies } = await endlessBodies(t);
      const { send, clock, registry, counts } = rig(client, { timeout: "1s" });
      const controller = new AbortController();
      const succeeded = deferred();
      registry.on("success", succeeded.resolve);
      const whole = send(address);
      await succeeded.promise;
      clock.advance("1h");
      counts({ inFlight: 0, successes: 1 });
      replies[0].end(" and end");
      assert.equal((await whole).text, "start and end");

      const aborted = send(address, { signal: controller.signal });
      await until(() => registry.get(address).snapshot().successes === 2);
      controller.abort();
      await assert.rejects(aborted);
      await closings[1];
      counts({ failures: 0 });
    });

    test("giving up on a body that has stalled counts as a timeout", async (t) => {
      const address = await serve(t, (_, response) => response.flushHeaders());
      const { send, clock, registry, counts } = rig(client);
      const controller = new AbortController();
      const answer = send(address, { signal: controller.signal });
      await until(() => registry.snapshot().breakers[address]?.successes === 1);
      clock.advance("1min");
      controller.abort();
      await assert.rejects(answer);
      counts({ timeouts: 1 });
    });
  });
}

describe("adapters that share a breaker", () => {
  const [axios, undici] = [axiosClient("http"), UNDICI_CLIENTS["undici's request"]];

  test("a fallback serves no other adapter, and the breaker's own comes first", async (t) => {
    const address = await serve(t, (_, response) => response.writeHead(503).end());
    const registry = new Registry();
    const fetching = (answer) => lib.wrapFetch({ registry, fallback: answer && (() => new Response(answer)) })(address);
    assert.equal(await (await fetching("first")).text(), "first");
    assert.equal(await (await fetching("second")).text(), "second");
    assert.equal((await fetching()).status, 503);
    assert.equal((await axios.connect({ registry })(address)).status, 503);
    assert.equal(await (await registry.get(address).execute(assert.fail)).text(), "first");
    registry.get(address).configure({ fallback: () => new Response("configured") });
    assert.equal(await (await fetching("first")).text(), "configured");

    registry.clear();
    registry.get(address, { fallback: () => new Response("the breaker's") });
    assert.equal(await (await fetching()).text(), "the breaker's");
    assert.equal((await undici.connect({ registry })(address)).text, "the breaker's");
    assert.equal(await (await fetching("its own")).text(), "the breaker's");
  });

  test("options that another adapter's have displaced get one warning", async (t) => {
    const address = await serve(t, (_, response) => response.end());
    const [registry, seen] = [new Registry(), warnings(t)];
    await lib.wrapFetch({ registry, retries: 2, openFor: "1s", ignore: [RangeError] })(address);
    await axios.connect({ registry })(address);
    await axios.connect({ registry, open_for: "1s", ignore: [RangeError], fallback: assert.fail })(address);
    registry.get("the user's", { retries: 1 });
    await axios.connect({ registry, retries: 0, key: () => "the user's" })(address);
    assert.deepEqual(seen, []);

    for (const client of [undici, axios]) await client.connect({ registry, retries: 0, openFor: "1s" })(address);
    assert.equal(seen.length, 1);
    assert.ok(seen[0].includes(`"${address}" was made by another adapter, and so ignores this one's retries;`));

    const key = () => "shared";
    await undici.connect({ registry, key })(address);
    await axios.connect({ registry, key, timeout: "1h" })(address);
    assert.match(seen[1], /"shared" .* timeout;/);
  });
});
