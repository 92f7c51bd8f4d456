// Drives a stock Firefox over WebDriver BiDi. Playwright's driver for it sends commands that Firefox ESR lacks.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { WebSocket } from "undici";

const NO_BACKGROUND_SERVICES = {
  "app.normandy.enabled": false,
  "app.update.disabledForTesting": true,
  "browser.newtabpage.enabled": false,
  "browser.region.network.url": "",
  "browser.safebrowsing.blockedURIs.enabled": false,
  "browser.safebrowsing.downloads.enabled": false,
  "browser.safebrowsing.malware.enabled": false,
  "browser.safebrowsing.phishing.enabled": false,
  "browser.startup.homepage_override.mstone": "ignore",
  "browser.startup.page": 0,
  "browser.topsites.contile.enabled": false,
  "datareporting.healthreport.uploadEnabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "datareporting.usage.uploadEnabled": false,
  "dom.push.connection.enabled": false,
  "extensions.getAddons.cache.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "extensions.update.enabled": false,
  "media.gmp-manager.updateEnabled": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.dns.disabled": true,
  "network.trr.mode": 5,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "toolkit.telemetry.enabled": false,
};

/** Firefox sends every request that is not for loopback to the proxy. */
const proxyAt = (port) => ({
  "network.proxy.type": 1,
  "network.proxy.http": "127.0.0.1",
  "network.proxy.http_port": port,
  "network.proxy.ssl": "127.0.0.1",
  "network.proxy.ssl_port": port,
  "network.proxy.allow_bypass": false,
  "network.proxy.failover_direct": false,
});

async function addressOf(child) {
  let printed = "";
  for await (const line of createInterface(child.stderr)) {
    const [, address] = line.match(/^WebDriver BiDi listening on (.+)/) ?? [];
    if (address) return address;
    printed += `${line}\n`;
  }
  assert.fail(`Firefox ended early:\n${printed}`);
}

/** Returns a function that sends a command and gives its result. */
async function connect(address) {
  const socket = new WebSocket(`${address}/session`);
  const replies = new EventEmitter();
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    replies.emit(String(message.id), message);
  };
  await once(socket, "open");
  let id = 0;
  return async (method, params) => {
    socket.send(JSON.stringify({ id: ++id, method, params }));
    const [reply] = await once(replies, String(id));
    assert.equal(reply.type, "success", `${method}: ${reply.message}`);
    return reply.result;
  };
}

/** Runs in the page. Firefox's log will not do, since it also has errors that were caught. */
function collectUncaught() {
  globalThis.uncaught = [];
  addEventListener("error", ({ message }) => uncaught.push(message));
  addEventListener("unhandledrejection", ({ reason }) => uncaught.push(String(reason)));
}

/** Starts the Firefox that the variable FIREFOX names, with a fresh profile. It ends with this process at the latest. */
export async function launch({ proxyPort }) {
  assert.ok(process.env.FIREFOX, "Set FIREFOX to the full path of Firefox.");
  const profile = mkdtempSync(join(tmpdir(), "libbreaker-firefox-"));
  const preferences = Object.entries({ ...NO_BACKGROUND_SERVICES, ...proxyAt(proxyPort) });
  const lines = preferences.map(([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});\n`);
  writeFileSync(join(profile, "user.js"), lines.join(""));

  const child = spawn(process.env.FIREFOX, ["--headless", "--remote-debugging-port=0", "--profile", profile], {
    stdio: ["ignore", "ignore", "pipe"],
    // A release build ignores `services.settings.server` without MOZ_REMOTE_SETTINGS_DEVTOOLS.
    env: { ...process.env, HOME: profile, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1", MOZ_CRASHREPORTER_DISABLE: "1" },
  });
  // The test runner ends a file that times out with SIGTERM.
  process.on("exit", () => child.kill()).on("SIGTERM", () => process.exit(1));
  await once(child, "spawn");
  const closed = once(child, "close");
  const address = await addressOf(child);
  child.stderr.resume();

  const send = await connect(address);
  const { capabilities } = await send("session.new", { capabilities: {} });

  /** Like Playwright's, for an argument and a result that JSON can hold. */
  async function evaluate(context, work, argument) {
    const { result, exceptionDetails } = await send("script.evaluate", {
      expression: `(async () => JSON.stringify([await (${work})(${JSON.stringify(argument)}), uncaught.splice(0)]))()`,
      target: { context },
      awaitPromise: true,
    });
    if (exceptionDetails) throw new Error(exceptionDetails.text);
    const [value, uncaught] = JSON.parse(result.value);
    assert.deepEqual(uncaught, []);
    return value;
  }

  return {
    version: capabilities.browserVersion,
    /** Opens a page on which an uncaught error fails the test. */
    async open(url) {
      const { context } = await send("browsingContext.create", { type: "tab" });
      await send("browsingContext.navigate", { context, url, wait: "complete" });
      await evaluate(context, collectUncaught);
      return { evaluate: (work, argument) => evaluate(context, work, argument) };
    },
    async close() {
      await send("browser.close", {});
      await closed;
      rmSync(profile, { recursive: true });
    },
  };
}
