// The scenarios and the other checks that run inside a page, for any browser.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { after, test as declare, describe } from "node:test";
import { fileURLToPath } from "node:url";
import { CHECKS } from "../../bindings-node/test/fetch-checks.js";
import { expectHttpCase, httpCases } from "../../bindings-node/test/http-expect.js";
import { startServer } from "../../examples/demo/server.mjs";

/** A browser has six connections to a server, and a body that a test leaves stalled keeps one. */
async function ownServer(t) {
  const { url, close } = await startServer();
  t.after(close);
  return url;
}

/**
 * Declares the tests. `browser.open(url)` gives a page with an `evaluate`, and `browser.close()` follows the last test.
 * `exceptions` has the `skip` or `todo` of a test by its title. `cache` is the cache mode for fetch-checks.js.
 */
export async function checkInBrowser(browser, { exceptions = {}, cache } = {}) {
  const test = (title, body) => declare(title, exceptions[title], body);

  // The page and the API have different origins, as they usually do.
  const site = await startServer({ staticDir: fileURLToPath(new URL("../../bindings-node", import.meta.url)) });
  const api = await startServer();
  after(() => Promise.all([browser.close(), site.close(), api.close()]));

  const page = await browser.open(`${site.url}/status/200`);
  await page.evaluate(async () => {
    globalThis.lib = await import("/static/lib/browser.js");
    Object.assign(globalThis, await import("/static/test/replay.js"), await import("/static/test/http-replay.js"));
  });

  const scenarios = new URL("../scenarios/", import.meta.url);
  for (const file of readdirSync(scenarios).filter((name) => name.endsWith(".json"))) {
    test(file, () =>
      page.evaluate(
        async (cases) => {
          for (const each of cases) await (each.mentions ? refuse : replay)(lib, each);
        },
        JSON.parse(readFileSync(new URL(file, scenarios))),
      ),
    );
  }

  test("a wrong scenario fails here too", async () => {
    const wrong = () => replay(lib, { name: "wrong", options: {}, steps: [{ state: "open" }] });
    await assert.rejects(page.evaluate(wrong), /the state is "closed"/);
  });

  test("a stack overflow costs one call and nothing more", async () => {
    const fewest = await page.evaluate(async () => {
      const { SETUPS, survive, USES } = await import("/static/test/overflow.js");
      const overflows = [];
      for (const setup of Object.keys(SETUPS)) {
        for (const use of Object.keys(USES)) overflows.push(await survive(lib, setup, use));
      }
      return Math.min(...overflows);
    });
    assert.ok(fewest > 0);
  });

  test("a circuit recovers when its probe calls it again, before or after an await", async () => {
    const probesNeeded = await page.evaluate(async () => {
      const needed = [];
      for (const awaits of [false, true]) {
        const clock = new lib.ManualClock();
        const breaker = new lib.Breaker("nested", { clock });
        const inner = breaker.wrap(() => 1);
        breaker.trip("1s");
        clock.advance("1s");
        let probes = 0;
        for (; probes < 10 && breaker.state !== "closed"; probes++) {
          await breaker.tryExecute(awaits ? () => Promise.resolve().then(inner) : inner);
        }
        needed.push(probes);
      }
      return needed;
    });
    assert.deepEqual(probesNeeded, [1, 2]);
  });

  test("a timeout in a stalled page is not counted, and a hang is", async () => {
    const states = await page.evaluate(async () => {
      const breaker = new lib.Breaker("paused", { timeout: 400, consecutiveFailures: 1 });
      const hang = () => breaker.tryExecute(() => new Promise(() => {}));
      const stalled = hang();
      for (const end = performance.now() + 600; performance.now() < end; );
      const states = [(await stalled).status, breaker.state];
      for (let calls = 0; calls < 2; calls++) await hang();
      return [...states, breaker.state];
    });
    assert.deepEqual(states, ["timed_out", "closed", "open"]);
  });

  test("a stream that breaks opens the circuit, and is the cause of its rejections", async () => {
    const seen = await page.evaluate(async (url) => {
      const breaker = new lib.Breaker("stream", { consecutiveFailures: 1 });
      const read = async () => {
        for await (const _ of breaker.stream(async ({ signal }) => (await fetch(url, { signal })).body));
      };
      const failure = await read().catch((error) => error);
      const rejection = await read().catch((error) => error);
      return [failure.name, rejection.cause === failure, JSON.parse(JSON.stringify(rejection)).code];
    }, `${api.url}/cut`);
    assert.deepEqual(seen, ["TypeError", true, "ERR_BREAKER_OPEN"]);
  });

  describe("HTTP", () => {
    for (const httpCase of httpCases) {
      test(httpCase.name, async () => {
        const observed = await page.evaluate(([server, each]) => observe(lib, server, each), [api.url, httpCase]);
        expectHttpCase(httpCase, api.url, observed);
      });
    }

    for (const title of Object.keys(CHECKS)) {
      test(title, async (t) =>
        page.evaluate(
          async ({ server, name, cache }) => {
            const { CHECKS, rigFor } = await import("/static/test/fetch-checks.js");
            const send = cache ? (input, init) => fetch(input, { ...init, cache }) : fetch.bind(globalThis);
            await CHECKS[name](rigFor(lib, { fetch: send, Request, Response }, server));
          },
          { server: await ownServer(t), name: title, cache },
        ),
      );
    }

    test("with the default rules, 503s open the circuit, the server is spared, and one probe closes it", async () => {
      const phases = await page.evaluate(async (server) => {
        const clock = new lib.ManualClock();
        const guardedFetch = lib.wrapFetch({ clock });
        const call = () =>
          guardedFetch(`${server}/api`).then(
            ({ status }) => status,
            ({ reason }) => reason,
          );
        async function phase(health, calls) {
          await fetch(`${server}/control/clear`);
          await fetch(`${server}/control/health/${health}`);
          const answers = new Set(await Promise.all(Array.from({ length: calls }, call)));
          return [[...answers], (await stats(server)).requests];
        }
        const outage = [await phase("down", 20), await phase("up", 20)];
        clock.advance("5s");
        return [...outage, await phase("up", 20), await phase("up", 20)];
      }, api.url);
      assert.deepEqual(phases, [
        [[503], 20],
        [["open"], 0],
        [[200, "open"], 1],
        [[200], 20],
      ]);
    });

    test("a dead origin does not block another, and a relative URL is the page's", async () => {
      const dead = await startServer();
      await dead.close();
      const seen = await page.evaluate(async (deadUrl) => {
        const registry = new lib.Registry();
        const guardedFetch = lib.wrapFetch({ consecutiveFailures: 1, openFor: "1min", registry });
        const answers = [];
        for (const url of [deadUrl, deadUrl, "../status/200"]) {
          answers.push(
            await guardedFetch(url).then(
              ({ status }) => status,
              ({ name }) => name,
            ),
          );
        }
        return { answers, names: Object.keys(registry.snapshot().breakers).sort() };
      }, dead.url);
      assert.deepEqual(seen, { answers: ["TypeError", "CircuitOpenError", 200], names: [dead.url, site.url].sort() });
    });

    test("the caller's signal aborts a body after the call is over", async () => {
      const name = await page.evaluate(async (url) => {
        const caller = new AbortController();
        const response = await lib.wrapFetch()(url, { signal: caller.signal });
        caller.abort();
        return response.text().catch((error) => error.name);
      }, `${api.url}/api`);
      assert.equal(name, "AbortError");
    });

    test("a hedged GET is not held back by the cache, and a chosen cache mode stays", async (t) => {
      const modes = await page.evaluate(
        async (server) => {
          const modes = [];
          const spy = (input, init) => modes.push(init.cache ?? "unset") && fetch(input, init);
          for (const init of [{}, { cache: "reload" }]) {
            await fetch(`${server}/control/clear`);
            const [clock, caller] = [new lib.ManualClock(), new AbortController()];
            const guardedFetch = lib.wrapFetch({ clock, fetch: spy, hedgeAfter: "1s" });
            const responding = guardedFetch(`${server}/hang`, { ...init, signal: caller.signal }).catch(() => {});
            while ((await stats(server)).requests < 1);
            clock.advance("1s");
            while ((await stats(server)).requests < 2);
            caller.abort();
            await Promise.all([responding, hangsClosed(server, 2)]);
          }
          return modes;
        },
        await ownServer(t),
      );
      assert.deepEqual(modes, ["unset", "no-store", "reload", "reload"]);
    });

    test("a retry sends a Request's body again", async (t) => {
      const bodies = await page.evaluate(
        async (server) => {
          const request = new Request(`${server}/flaky/1`, { method: "PUT", body: "order" });
          await lib.wrapFetch({ retries: 1, retryDelay: 0 })(request);
          return (await stats(server)).log.map(({ body }) => body);
        },
        await ownServer(t),
      );
      assert.deepEqual(bodies, ["order", "order"]);
    });

    test("an opaque response is a success, since its status is hidden", async () => {
      const types = await page.evaluate(async (url) => {
        const guardedFetch = lib.wrapFetch({ consecutiveFailures: 1 });
        const call = async () => (await guardedFetch(new Request(url, { mode: "no-cors" }))).type;
        return [await call(), await call()];
      }, `${api.url}/status/503`);
      assert.deepEqual(types, ["opaque", "opaque"]);
    });
  });

  test("what needs an operating system says so", async () => {
    await assert.rejects(
      page.evaluate(() => void new lib.Registry({ store: "redis://127.0.0.1:1" })),
      /store.*wasm/is,
    );
    await assert.rejects(
      page.evaluate(() => void lib.Registry.load("breakers.toml")),
      /load.*wasm/is,
    );
  });

  // This comes last, since its page sends the other to the background, where timers are late.
  test("a stack overflow does no harm on a new page, where the engine has yet to be optimized", async () => {
    const fresh = await browser.open(`${site.url}/status/200`);
    const overflows = await fresh.evaluate(async () => {
      const { survive } = await import("/static/test/overflow.js");
      return survive(await import("/static/lib/browser.js"), "an async storage", "an async failure");
    });
    assert.ok(overflows > 0);
  });
}
