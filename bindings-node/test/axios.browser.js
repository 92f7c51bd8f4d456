// guardAxios in Chromium, which alone has the xhr adapter. The bundle would not build if it needed a module of Node's.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { build } from "esbuild";
import { startServer } from "../../examples/demo/server.mjs";
import { launch, open } from "../../tests/web/chromium.js";
import { expectHttpCase, httpCases } from "./http-expect.js";

const contents = `
  export * as lib from "libbreaker";
  export * from "./axios-client.js";
  export * from "./http-replay.js";`;
const stdin = { contents, resolveDir: "bindings-node/test" };
const { outputFiles } = await build({ stdin, bundle: true, globalName: "parts", write: false });

const browser = await launch();
after(() => browser.close());

describe("guardAxios", { concurrency: true }, () => {
  for (const adapter of ["xhr", "fetch"]) {
    describe(adapter, { concurrency: 1 }, async () => {
      const { url, close } = await startServer();
      after(close);
      const page = await open(browser, `${url}/status/200`);
      await page.addScriptTag({ content: outputFiles[0].text });

      for (const httpCase of httpCases) {
        test(httpCase.name, async () => {
          const replay = ([url, httpCase, adapter]) =>
            parts.observe(parts.lib, url, httpCase, parts.axiosClient(adapter));
          expectHttpCase(httpCase, url, await page.evaluate(replay, [url, httpCase, adapter]));
        });
      }

      test("a relative URL has the page's breaker, and neither a bad method nor an abort counts", async () => {
        const { names, breakers } = await page.evaluate(async (adapter) => {
          const registry = new parts.lib.Registry();
          const send = parts.axiosClient(adapter).connect({ registry, abandonedAfter: "1h" });
          const controller = new AbortController();
          const answers = [send("/api", { method: "NOT A METHOD" }), send("/hang", { signal: controller.signal })];
          controller.abort();
          const names = await Promise.all(answers.map((answer) => answer.catch(({ name }) => name)));
          return { names, breakers: registry.snapshot().breakers };
        }, adapter);
        assert.equal(names[1], "CanceledError");
        assert.deepEqual([breakers[url].failures, breakers[url].ignored], [0, 2]);
      });
    });
  }
});
