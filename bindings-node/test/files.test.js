import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import { engine, Registry } from "libbreaker";
import { assertHas, closedPort, inProcess } from "./helpers.js";

const folder = mkdtempSync(join(tmpdir(), "libbreaker-"));
after(() => rmSync(folder, { recursive: true }));

function save(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

const optionsOf = (registry) => registry.get("payments").snapshot().options;
const CLEAN = '[defaults]\nretries = 2\n\n[breakers.payments]\nopen_for = "30s"\n';
const YAML = "defaults:\n  retries: 2\n  timeout: off\nbreakers:\n  payments:\n    open_for: PT30S\n";

if (engine === "wasm") {
  test("what needs the operating system says so", async () => {
    const refusal = { name: "ConfigError", message: /native addon/ };
    const store = `redis://127.0.0.1:${await closedPort()}`;
    assert.throws(() => Registry.load(save("clean.toml", CLEAN)), refusal);
    assert.throws(() => Registry.load(save("clean.yaml", YAML)), refusal);
    assert.throws(() => new Registry({ store }), refusal);
  });
} else {
  test("a file loads the same however it was saved", () => {
    const clean = optionsOf(Registry.load(save("clean.toml", CLEAN)));
    assertHas(clean, { retries: 2, openFor: 30_000 });
    const json = JSON.stringify({ Defaults: { Retries: 2 }, breakers: { payments: { openFor: "30s" } } });
    const paths = [
      save("windows.toml", `\uFEFF${CLEAN.replaceAll("\n", "\r\n").replace("open_for", "OPEN-FOR")}`),
      save("clean.yaml", YAML),
      save("windows.YML", Buffer.from(`\uFEFF${YAML.replaceAll("\n", "\r\n")}`, "utf16le")),
      pathToFileURL(save("bom.json", `\uFEFF${json}\r\n`)),
    ];
    for (const path of paths) assert.deepEqual(optionsOf(Registry.load(path)), clean);
  });

  test("reload keeps the state, and after a bad file the configuration too", () => {
    const registry = Registry.load(save("live.toml", CLEAN));
    registry.get("payments").trip("1h");
    save("live.toml", CLEAN.replace("30s", "soon"));
    assert.throws(() => registry.reload(), { name: "ConfigError", message: /live\.toml.*payments.*open_for/ });
    assertHas(optionsOf(registry), { openFor: 30_000 });
    save("live.toml", CLEAN.replace("30s", "1min"));
    registry.reload();
    assertHas(optionsOf(registry), { openFor: 60_000 });
    assert.equal(registry.get("payments").state, "open");
  });

  test("a missing, huge or deeply nested file is refused by name", () => {
    const paths = [
      join(folder, "missing.toml"),
      save("huge.toml", "#".repeat(8 * 2 ** 20 + 1)),
      save("deep.json", '{"a":'.repeat(100_000)),
      save("deep.yaml", "{a: ".repeat(100_000)),
      save("deep.toml", `a = ${"[".repeat(100_000)}`),
    ];
    for (const path of paths) {
      assert.throws(
        () => Registry.load(path),
        (error) => error.name === "ConfigError" && error.message.includes(path),
      );
    }
  });

  test("the environment overrides a file", async () => {
    const env = { BREAKER__DEFAULTS__MODE: "dry_run", BREAKER__PAYMENTS__OPEN_FOR: "45s" };
    const main = ({ Registry }, path) => Registry.load(path).get("payments").snapshot().options;
    assertHas(await inProcess(main, { env, input: save("env.toml", CLEAN) }), { mode: "dry_run", openFor: 45_000 });
  });

  test("in a worker thread, load, reload and configure read the thread's own environment", async () => {
    function main({ Registry }, { parentPort, workerData }) {
      const registry = Registry.load(workerData);
      const retries = () => registry.get("payments").snapshot().options.retries;
      const seen = [retries()];
      process.env.BREAKER__PAYMENTS__RETRIES = "4";
      registry.reload();
      seen.push(retries());
      delete process.env.BREAKER__PAYMENTS__RETRIES;
      registry.configure({ defaults: { retries: 5 } });
      parentPort.postMessage([...seen, retries()]);
    }
    const script = `import("libbreaker").then((lib) => (${main})(lib, require("node:worker_threads")))`;
    const env = { BREAKER__PAYMENTS__RETRIES: "3" };
    const worker = new Worker(script, { eval: true, env, workerData: save("worker.toml", CLEAN) });
    assert.deepEqual(await once(worker, "message"), [[3, 4, 5]]);
  });
}
