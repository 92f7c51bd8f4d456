import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after, test } from "node:test";
import { runInNewContext } from "node:vm";
import { build } from "esbuild";
import { esbuild, webpack } from "./bundlers.js";
import { launch, open } from "./chromium.js";
import { BROWSER_SUBPATHS, EXPECTED, installConsumer, linkPeers, PEERS, SUBPATHS } from "./consumer.js";

const { folder, url, run } = await installConsumer();
const browser = await launch();
after(() => browser.close());

const installedPeers = PEERS.filter((peer) => existsSync(join(folder, "node_modules", peer)));
linkPeers(folder);
const tool = createRequire(join(folder, "package.json"));

function save(name, ...lines) {
  writeFileSync(join(folder, name), lines.flat().join("\n"));
  return name;
}

/** A program that imports and requires the package and these subpaths, and then runs `last` with `useBoth` at hand. */
function program(name, subpaths, last) {
  save(`${name}.cjs`, `module.exports = [${subpaths.map((path) => `require("${path}")`)}];`);
  return save(
    `${name}.js`,
    `import { useBoth } from "./both.js"; import required from "./${name}.cjs";`,
    subpaths.map((path, n) => `import * as subpath${n} from "${path}";`),
    "const names = (module) => Object.keys(module).sort().join();",
    subpaths.map((path, n) => `if (names(subpath${n}) !== names(required[${n}])) throw new Error("${path} differs");`),
    last,
  );
}

const forNode = program("for-node", SUBPATHS, "useBoth(process.env.API).then(console.log);");
const forBrowser = program("for-browser", BROWSER_SUBPATHS, "globalThis.seen = useBoth(location.origin);");

async function inChromium(script) {
  const page = await open(browser, `${url}/status/200`);
  await page.addScriptTag({ path: join(folder, script) });
  return page.evaluate("seen");
}

test("Node, as an ES module and as CommonJS, with types", async () => {
  await run(
    "npx",
    "tsc",
    "--strict",
    "--module",
    "node16",
    "--target",
    "es2022",
    "--allowJs",
    "--outDir",
    "out",
    "esm.mts",
    "commonjs.cts",
  );
  assert.equal(await run("node", "out/esm.mjs", url), EXPECTED);
  assert.equal(await run("node", "out/commonjs.cjs", url), EXPECTED);
});

test("Node, on each engine", async () => {
  assert.equal(await run("node", "script.js", url), `napi: ${EXPECTED}`);
  assert.equal(await run("env", "LIBBREAKER_ENGINE=wasm", "node", "script.js", url), `wasm: ${EXPECTED}`);
});

test("a Vite build", async () => {
  await run("npx", "vite", "build", "--base", "./");
  const page = await open(browser, `${url}/static/dist/index.html`);
  assert.equal(await page.evaluate("seen"), EXPECTED);
});

test("a plain module script under a strict CSP, and a Web Worker", async () => {
  const page = await open(browser, `${url}/static/plain.html`);
  assert.equal(await page.evaluate(() => globalThis.seen), EXPECTED);
  const message = () =>
    new Promise((resolve, reject) => {
      const worker = new Worker("plain.js", { type: "module" });
      worker.onmessage = ({ data }) => resolve(data);
      worker.onerror = ({ message }) => reject(new Error(message));
    });
  assert.equal(await page.evaluate(message), EXPECTED);
});

test("workerd, bundled with the conditions that Wrangler uses", async () => {
  await build({
    absWorkingDir: folder,
    entryPoints: ["worker.js"],
    bundle: true,
    format: "esm",
    conditions: ["workerd", "worker", "browser"],
    loader: { ".wasm": "copy" },
    assetNames: "libbreaker",
    outdir: "out",
  });
  const lines = (await run("npx", "workerd", "test", "workerd.capnp", "main")).split("\n");
  assert.deepEqual(lines, [EXPECTED, "timed_out timed_out timed_out timed_out", "ok ok ok ok", "2 2", "1 1"]);
});

test("Vercel's edge runtime, with the conditions and the wasm binding that Next.js gives", async () => {
  let compiled;
  function setup({ onLoad }) {
    onLoad({ filter: /\.wasm$/ }, ({ path, suffix }) => {
      assert.equal(suffix, "?module");
      compiled = new WebAssembly.Module(readFileSync(path));
      return { contents: "export default boundWasm" };
    });
  }
  const conditions = ["edge-light", "browser", "module"];
  const bundle = await esbuild(folder, "edge.js", { conditions, plugins: [{ name: "wasm", setup }] });
  const { EdgeRuntime } = tool("edge-runtime");
  const runtime = new EdgeRuntime({
    codeGeneration: { strings: false, wasm: false },
    extend: (context) => Object.assign(context, { AsyncLocalStorage, performance, boundWasm: compiled }),
    initialCode: readFileSync(join(folder, bundle), "utf8"),
  });
  assert.equal(await (await runtime.dispatchFetch(url)).text(), `${EXPECTED}; 1 1`);
});

// test-runners.soak.js runs Jest itself, which takes too long to install here.
test("a sandbox that hides Request, ReadableStream and the text codecs, as Jest's jsdom does", async () => {
  const entry = save("hidden.js", 'import { wrapFetch } from "libbreaker"; globalThis.send = wrapFetch({ fetch });');
  const fetch = async () => ({ status: 204 });
  const sandbox = { process, atob, performance, setTimeout, AbortController, URL, fetch, document: { baseURI: url } };
  runInNewContext(readFileSync(join(folder, await esbuild(folder, entry)), "utf8"), sandbox);
  assert.equal((await sandbox.send("/relative")).status, 204);
});

test("the package alone installs and loads no optional peer", async () => {
  // The consumer asks for this one itself.
  assert.deepEqual(installedPeers, ["@opentelemetry/api"]);
  const loaded = await run("node", "-p", 'require("libbreaker"), Object.keys(require.cache).join("\\n")');
  assert.match(loaded, /^.*node_modules.libbreaker.*node\.cjs$/);
});

test("Node imports and requires one copy, with every subpath", async () => {
  assert.equal(await run("node", forNode), EXPECTED);
});

for (const [moduleResolution, module, extensions] of [
  ["node10", "commonjs", ["ts"]],
  ["node16", "node16", ["mts", "cts"]],
  ["bundler", "esnext", ["ts"]],
]) {
  test(`every subpath has types under ${moduleResolution} resolution`, () => {
    const lines = ["libbreaker", ...SUBPATHS].map(
      (path, n) => `import * as m${n} from "${path}";\n// @ts-expect-error\nm${n}.noSuchExport;`,
    );
    const files = extensions.map((extension) => join(folder, save(`subpaths.${extension}`, lines)));
    const ts = tool("typescript");
    const settings = { module, moduleResolution, target: "es2022", strict: true, esModuleInterop: true };
    const compiled = ts.createProgram(files, ts.convertCompilerOptionsFromJson(settings, folder).options);
    // Checking the other libraries' declarations too would take several times as long.
    const ours = compiled
      .getSourceFiles()
      .filter(({ fileName }) => /node_modules\/libbreaker\/|subpaths\.\w+$/.test(fileName));
    const problems = ours.flatMap((file) => compiled.getSemanticDiagnostics(file));
    assert.equal(ts.formatDiagnostics(problems, ts.createCompilerHost({})), "");
  });
}

for (const [name, bundle] of Object.entries({
  esbuild: () => esbuild(folder, forBrowser),
  // These replace the `module` condition, which leaves the `browser` field to do the work.
  "esbuild with conditions of its own": () => esbuild(folder, forBrowser, { conditions: ["production"] }),
  webpack: () => webpack(folder, forBrowser),
})) {
  test(`a page bundled by ${name} imports and requires one copy`, async () => {
    assert.equal(await inChromium(await bundle()), EXPECTED);
  });
}

test("webpack leaves the part of the engine that Registry needs out of a page that has none", async () => {
  writeFileSync(join(folder, "lone.js"), 'import { Breaker } from "libbreaker"; globalThis.Breaker = Breaker;');
  const bundle = await webpack(folder, "lone.js", { optimization: { minimize: true } });
  const packedParts = readFileSync(join(folder, bundle), "utf8").match(/[\w+/]{1000,}/g);
  assert.equal(packedParts.length, 1);
});

test("guardAxios in a page, over XMLHttpRequest and over fetch", async () => {
  const expected = "status 200, 404, 404, 503, 503, open";
  assert.deepEqual(await inChromium(await esbuild(folder, "axios.js")), [expected, expected]);
});

test("a Node program bundled by esbuild or webpack imports and requires one copy", async () => {
  const externals = Object.fromEntries(PEERS.map((peer) => [peer, `node-commonjs ${peer}`]));
  for (const bundle of [
    await esbuild(folder, forNode, { platform: "node", format: "cjs", external: PEERS }),
    await webpack(folder, forNode, { target: "node", externals }),
  ]) {
    assert.equal(await run("node", bundle), EXPECTED);
  }
});

const BY_ESBUILD = ["--external:libbreaker", { external: ["libbreaker"] }];
const BY_WEBPACK = [
  'externals: { libbreaker: "node-commonjs libbreaker" }',
  { externals: { libbreaker: "node-commonjs libbreaker" } },
];

for (const [name, bundler, options, [advice, external]] of [
  ["esbuild as CommonJS", esbuild, { platform: "node", format: "cjs" }, BY_ESBUILD],
  ["esbuild as an ES module", esbuild, { platform: "node", format: "esm" }, BY_ESBUILD],
  ["webpack", webpack, { target: "node" }, BY_WEBPACK],
]) {
  test(`a Node program bundled by ${name} is told how to get the addon back, and that works`, async () => {
    const bundle = await bundler(folder, "needs-addon.js", options);
    const errors = (await run("node", bundle)).split("\n");
    assert.equal(errors.length, 3);
    for (const error of errors) assert.ok(error.startsWith("ConfigError") && error.includes(advice), error);
    await assert.rejects(run("env", "LIBBREAKER_ENGINE=napi", "node", bundle), ({ stderr }) =>
      stderr.split("\n").some((line) => line.startsWith("Error: LIBBREAKER_ENGINE") && line.includes(advice)),
    );
    const mended = await bundler(folder, "needs-addon.js", { ...options, ...external });
    assert.equal(await run("node", mended), "napi\nnapi\nnapi");
  });
}
