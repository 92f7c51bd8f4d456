import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { createSocket } from "node:dgram";
import { on, once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { example, start } from "./example.js";

const promtool = (args, input) => execFileSync(process.env.PROMTOOL, args, { input });

test("the StatsD monitor", async (t) => {
  const socket = createSocket("udp4").bind(0, "127.0.0.1");
  t.after(() => socket.close());
  await once(socket, "listening");
  start(t, "statsd/statsd.mjs", socket.address().port);
  const lines = [];
  for await (const [message] of on(socket, "message")) {
    if (lines.push(String(message).replace(/\d+\|ms/, "N|ms")) === 5) break;
  }
  const expected = ["success:N|ms", "failure:N|ms", "open:1|g", "fallback:1|c", "open:0|g"];
  assert.deepEqual(
    lines,
    expected.map((line) => `breaker.payments_eu.${line}`),
  );
});

test("the metrics server and its alerts", async (t) => {
  const store = new URL(`../../target/web/store-${randomUUID()}`, import.meta.url);
  const url = await start(t, "metrics/server.mjs", "0", store.href).nextLine();
  const metrics = await (await fetch(url)).text();
  promtool(["check", "metrics"], metrics);
  assert.ok(metrics.includes('breaker_state{breaker="the \\"café\\"\\nbackend\\\\",state="closed"} 0\n'), metrics);

  const { breakers } = await (await fetch(new URL("/breakers", url))).json();
  assert.deepEqual([breakers.search.state, breakers['the "café"\nbackend\\'].state], ["closed", "open"]);

  promtool(["check", "rules", example("metrics/alerts.yml")]);
  promtool(["test", "rules", example("metrics/alerts.test.yml")]);
  for (const [name] of readFileSync(example("metrics/alerts.yml"), "utf8").matchAll(/breaker_\w+/g)) {
    assert.match(metrics, new RegExp(`^${name}[{ ]`, "m"), `the alerts use ${name}`);
  }
});

test("the log guard's history", async (t) => {
  const { nextLine } = start(t, "log-guard/server.mjs");
  const url = await nextLine();
  assert.match(await nextLine(), /^configuration: .*"maxCount":2/);
  while (!/^history: .*"triggered":\[\d/.test(await nextLine()));
  const { DatabaseError } = await (await fetch(url)).json();
  assert.ok(DatabaseError.suppressed > 0 && DatabaseError.count > DatabaseError.suppressed);
});
