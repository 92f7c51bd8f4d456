// Prints the rows of the performance table for Chromium, as JSON. The cases are Node's, each in a browser of its own.
// No automation library is used: an attached debugger makes every error and promise dearer.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const CASES = ["healthy call", "failing call", "rejected call"];
const FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"];
FLAGS.push("--disable-background-networking", "--disable-component-update");
if (process.getuid?.() === 0) FLAGS.push("--no-sandbox");

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

const forBrowsers = {
  name: "for browsers",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /lib\/node\.js$/ }, () => ({ path: here("../../bindings-node/lib/browser.js") }));
    // opossum needs Node, and none of these cases uses it.
    onLoad({ filter: /node_modules\/opossum\// }, () => ({ contents: "export default null" }));
  },
};

async function page(name) {
  const contents = `
    import { compare } from "../node/compare.js";
    const row = await compare(${JSON.stringify(name)}).catch((error) => ({ error: error.stack }));
    fetch("/", { method: "POST", body: JSON.stringify(row) });`;
  const stdin = { contents, resolveDir: here(".") };
  const { outputFiles } = await build({ stdin, bundle: true, format: "esm", plugins: [forBrowsers], write: false });
  return `<!doctype html><meta charset="utf-8"><script type="module">${outputFiles[0].text}</script>`;
}

/** Shows `html` in a new browser, and returns what it posts. */
async function visit(html) {
  const server = createServer(async (request, response) => {
    if (request.method === "POST") server.emit("posted", await json(request));
    response.writeHead(200, { "content-type": "text/html" }).end(html);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const profile = await mkdtemp(join(tmpdir(), "libbreaker-bench-"));
  const args = [...FLAGS, `--user-data-dir=${profile}`, `http://127.0.0.1:${server.address().port}`];
  const browser = spawn(process.env.CHROMIUM, args, { stdio: "ignore", timeout: 60_000 });
  const exited = once(browser, "exit").then(() => [{ error: "the browser ended without a result" }]);
  const [posted] = await Promise.race([once(server, "posted"), exited]);
  browser.kill();
  await exited;
  server.close();
  await rm(profile, { recursive: true, maxRetries: 10 });
  if (posted.error) throw new Error(posted.error);
  return posted;
}

const rows = [];
for (const name of CASES) rows.push({ host: "Chromium", ...(await visit(await page(name))), target: 1 });
console.log(JSON.stringify(rows, null, 1));
