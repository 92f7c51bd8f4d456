import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { startServer } from "../../examples/demo/server.mjs";
import { launch, open } from "./chromium.js";

const cwd = fileURLToPath(new URL("../..", import.meta.url));
const extract = ["js", "js", "target/docs/web", "docs/browser.md", "docs/http.md"];
const blocks = execFileSync("scripts/doc-examples", extract, { cwd, encoding: "utf8" }).trim().split("\n");

const { url, close } = await startServer();
const browser = await launch();
after(() => Promise.all([browser.close(), close()]));

for (const block of blocks) {
  test(`${block} runs in Chromium`, async () => {
    const { outputFiles } = await build({
      absWorkingDir: cwd,
      entryPoints: [block],
      bundle: true,
      format: "esm",
      write: false,
    });
    const page = await open(browser, `${url}/status/200`);
    const run = async (code) => void (await import(URL.createObjectURL(new Blob([code], { type: "text/javascript" }))));
    const [message] = await Promise.all([page.waitForEvent("console"), page.evaluate(run, outputFiles[0].text)]);
    assert.match(message.text(), /^200 /);
  });
}
