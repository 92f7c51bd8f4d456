// Hedged requests, through each client that people give to wrapFetch in Node.
import assert from "node:assert/strict";
import { once } from "node:events";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { describe, test } from "node:test";
import { FailedResultError, InjectedError, ManualClock, TimeoutError } from "libbreaker";
import undici from "undici";
import { CLIENTS, guardedAt, serve } from "./fetch-helpers.js";
import { assertHas, deferred, settle } from "./helpers.js";

/** A breaker that hedges after a second, and a server whose answers are up to the test. */
async function hedgedAt(t, options) {
  const arrivals = [deferred(), deferred()];
  let count = 0;
  const address = await serve(t, async (request, reply) => {
    const [arrival, closed] = [arrivals[count++], once(reply, "close")];
    arrival.resolve({ reply, closed, body: await text(request) });
  });
  const clock = new ManualClock();
  const first = () => arrivals[0].promise;
  async function both() {
    await first();
    clock.advance("1s");
    return Promise.all(arrivals.map(({ promise }) => promise));
  }
  return { address, clock, first, both, ...guardedAt(address, { clock, hedgeAfter: "1s", ...options }) };
}

for (const [name, { fetch, Request, Response }] of Object.entries(CLIENTS)) {
  describe(name, () => {
    for (const winner of [0, 1]) {
      test(`request ${winner + 1} wins: its body can be read, and the other's connection is closed`, async (t) => {
        const { address, send, both, snapshot } = await hedgedAt(t, { fetch });
        const responding = send(new Request(address, { method: "PUT", body: "order" }));
        const seen = await both();
        seen[winner].reply.write("start");
        const response = await responding;
        await seen[1 - winner].closed;
        seen[winner].reply.end(" and end");
        assert.equal(await response.text(), "start and end");
        assert.deepEqual([seen[0].body, seen[1].body], ["order", "order"]);
        assertHas(snapshot(), { hedges: 1, successes: 1, ignored: 1, failures: 0, inFlight: 0 });
      });

      test(`the body of request ${winner + 1} counts if it is cut after it has won`, async (t) => {
        const { address, send, both, snapshot } = await hedgedAt(t, { fetch });
        const responding = send(address);
        const { reply } = (await both())[winner];
        reply.write("start");
        const reading = (await responding).text();
        reply.destroy();
        await assert.rejects(reading);
        assertHas(snapshot(), { failures: 1, windowCalls: 1, windowFailures: 1 });
      });
    }

    test("a failed response is released while the other request goes on, and the last one is the answer", async (t) => {
      const { address, send, both } = await hedgedAt(t, { fetch });
      const responding = send(address);
      const [first, second] = await both();
      second.reply.writeHead(503).write("endless");
      await second.closed;
      first.reply.writeHead(502).end("last");
      const response = await responding;
      assert.deepEqual([response.status, await response.text()], [502, "last"]);
    });

    test("a fallback gets the last failed response", async (t) => {
      const fallback = async (error) => new Response(error instanceof FailedResultError && (await error.value.text()));
      const { address, send, both } = await hedgedAt(t, { fetch, fallback });
      const responding = send(address);
      const [first, second] = await both();
      first.reply.writeHead(503).write("endless");
      await first.closed;
      second.reply.writeHead(503).end("last");
      assert.equal(await (await responding).text(), "last");
    });

    test("the caller's signal closes both connections", async (t) => {
      const { address, send, both } = await hedgedAt(t, { fetch });
      const caller = new AbortController();
      const responding = send(address, { signal: caller.signal });
      const seen = await both();
      caller.abort();
      await assert.rejects(responding, { name: "AbortError" });
      await Promise.all(seen.map(({ closed }) => closed));
    });

    for (const [what, init, hedges] of [
      ["a POST", () => ({ method: "POST", body: "order" }), 0],
      ["a stream", () => ({ method: "PUT", body: Readable.from([Buffer.from("order")]), duplex: "half" }), 0],
      ["a POST with a key", () => ({ method: "POST", body: "order", headers: { "idempotency-key": "7" } }), 1],
    ]) {
      test(`${what} is ${hedges ? "hedged" : "not hedged"}`, async (t) => {
        const { address, clock, send, first, snapshot } = await hedgedAt(t, { fetch });
        const responding = send(address, init());
        const { reply } = await first();
        await settle(clock.advance("5s"));
        assert.equal(snapshot().hedges, hedges);
        reply.end("done");
        assert.equal(await (await responding).text(), "done");
      });
    }

    test("injected trouble sends nothing, and is retried only where a request may be", async (t) => {
      const options = { fetch, injectFailureRate: 1, retries: 1, retryDelay: 0, hedgeAfter: "off" };
      const { address, clock, send, snapshot, registry } = await hedgedAt(t, options);
      await assert.rejects(send(address), InjectedError);
      await assert.rejects(send(address, { method: "POST" }), InjectedError);
      assertHas(snapshot(), { injectedFailures: 3, retries: 1 });
      registry.get(address).configure({ injectDelay: "2s", timeout: "1s" });
      const responding = send(address, { method: "POST" });
      clock.advance("1s");
      await assert.rejects(responding, TimeoutError);
    });
  });
}

test("a loser's body is cancelled even if its client takes no notice of the signal", async (t) => {
  const { address, send, both } = await hedgedAt(t, { fetch: (input) => fetch(input) });
  const responding = send(address);
  const [first, second] = await both();
  second.reply.end("winner");
  assert.equal(await (await responding).text(), "winner");
  first.reply.write("endless");
  await first.closed;
});

test("a hedge that waits in a full pool does not excuse the request that hangs, nor count itself", async (t) => {
  const dispatcher = new undici.Agent({ connections: 1 });
  t.after(() => dispatcher.destroy());
  const { address, clock, send, first, snapshot } = await hedgedAt(t, { fetch: undici.fetch, timeout: "2s" });
  const caller = new AbortController();
  const responding = send(address, { dispatcher, signal: caller.signal });
  await first();
  await settle(clock.advance("1s"));
  caller.abort(new DOMException("too slow", "TimeoutError"));
  await assert.rejects(responding, { name: "TimeoutError" });
  assertHas(snapshot(), { hedges: 1, timeouts: 1, ignored: 1 });
});

test("giving up on two requests that both wait in a full pool counts against nobody", async (t) => {
  const dispatcher = new undici.Agent({ connections: 1 });
  t.after(() => dispatcher.destroy());
  const { address, clock, send, first, snapshot } = await hedgedAt(t, { fetch: undici.fetch });
  const holding = send(address, { dispatcher, method: "POST" });
  const { reply } = await first();
  const caller = new AbortController();
  const responding = send(address, { dispatcher, signal: caller.signal });
  for (let step = 0; step < 2; step++) await settle(clock.advance("1s"));
  caller.abort(new DOMException("too slow", "TimeoutError"));
  await assert.rejects(responding, { name: "TimeoutError" });
  assertHas(snapshot(), { hedges: 1, timeouts: 0, ignored: 2 });
  reply.end();
  await holding;
});
