/** What a test runner's sandbox could break. The same tests serve Jest and Vitest, in each of their environments. */
module.exports = ({ Breaker, CircuitOpenError, engine, Registry, wrapFetch }, { test, expect }) => {
  /** A mock of `fetch`, which cannot count on there being a `Response`. */
  function answering(status) {
    const mock = async (input, { method = "GET", headers }) => {
      mock.requests.push(`${method} ${input} ${headers.get("x-user")}`);
      return { status, headers: new Headers() };
    };
    mock.requests = [];
    return mock;
  }

  test("the engine is the expected one, and passes any text", () => {
    expect(engine).toBe(process.env.EXPECTED_ENGINE);
    expect(new Breaker("café ☕").summary()).toContain("café ☕");
  });

  test("wrapFetch retries a mock, and opens its circuit", async () => {
    const fetch = answering(503);
    const guardedFetch = wrapFetch({ fetch, consecutiveFailures: 2, retries: 1, retryDelay: 1, openFor: "1h" });
    const url = `${process.env.API}/orders`;
    const init = { method: "PUT", body: "{}", headers: new Headers({ "x-user": "ada" }) };
    expect((await guardedFetch(url, init)).status).toBe(503);
    await expect(guardedFetch(url)).rejects.toBeInstanceOf(CircuitOpenError);
    expect(fetch.requests).toEqual([`PUT ${url} ada`, `PUT ${url} ada`]);
  });

  if (globalThis.document) {
    test("a relative URL has the page's origin", async () => {
      const [fetch, registry] = [answering(200), new Registry()];
      await wrapFetch({ fetch, registry })("/orders", { signal: new AbortController().signal });
      expect(fetch.requests).toEqual(["GET /orders null"]);
      expect(Object.keys(registry.snapshot().breakers)).toEqual([location.origin]);
    });
  }

  // Jest's jsdom has none.
  if (globalThis.fetch) {
    test("wrapFetch works over the environment's own fetch", async () => {
      const guardedFetch = wrapFetch({ consecutiveFailures: 1, openFor: "1h", timeout: "1min" });
      expect(await (await guardedFetch(`${process.env.API}/status/200`)).text()).toBe("status 200");
      expect(await (await guardedFetch(new Request(`${process.env.API}/status/503`))).text()).toBe("status 503");
      await expect(guardedFetch(`${process.env.API}/status/200`)).rejects.toBeInstanceOf(CircuitOpenError);
    });
  }

  if (engine === "napi") {
    test("a config file is overridden by the test's own process.env", () => {
      process.env.BREAKER__DEFAULTS__RETRIES = "3";
      const registry = Registry.load(new URL(`file://${process.cwd()}/breakers.toml`));
      expect(registry.get("payments").snapshot().options.retries).toBe(3);
      delete process.env.BREAKER__DEFAULTS__RETRIES;
      registry.reload();
      expect(registry.get("payments").snapshot().options.retries).toBe(2);
    });
  }
};
