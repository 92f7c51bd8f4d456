// Prints the rows of the performance table for Chromium, as JSON. The cases are Node's, each on a page of its own.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { launch, open } from "../../tests/web/chromium.js";

const CASES = ["healthy call", "failing call", "rejected call"];

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const forBrowsers = {
  name: "for browsers",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /lib\/node\.js$/ }, () => ({ path: here("../../bindings-node/lib/browser.js") }));
    // opossum needs Node, and none of these cases uses it.
    onLoad({ filter: /node_modules\/opossum\// }, () => ({ contents: "export default null" }));
  },
};
const { outputFiles } = await build({
  entryPoints: [here("../node/compare.js")],
  bundle: true,
  globalName: "bench",
  plugins: [forBrowsers],
  write: false,
});

const browser = await launch();
const rows = [];
for (const name of CASES) {
  const page = await open(browser, "about:blank");
  await page.addScriptTag({ content: outputFiles[0].text });
  rows.push({ host: "Chromium", ...(await page.evaluate((name) => bench.compare(name), name)), target: 1 });
  await page.close();
}
await browser.close();
console.log(JSON.stringify(rows, null, 1));
