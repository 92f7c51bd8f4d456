import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { describe, test } from "node:test";
import * as lib from "libbreaker";
import { refuse, replay } from "./replay.js";

const folder = new URL("../../tests/scenarios/", import.meta.url);

for (const file of readdirSync(folder).filter((name) => name.endsWith(".json"))) {
  describe(file, () => {
    for (const each of JSON.parse(readFileSync(new URL(file, folder), "utf8"))) {
      if (each.mentions) test(JSON.stringify(each.options), () => refuse(lib, each));
      else test(each.name, () => replay(lib, each));
    }
  });
}

test("the runner fails on a wrong expectation or an unknown step or field", async () => {
  const wrong = [
    { state: "open" },
    { rejected: "open" },
    { events: ["opened"] },
    { snapshot: { failures: 1 } },
    { log: ["opened"] },
    { nested: [100], remaining: null },
    { x: 1 },
    { state: "closed", x: 1 },
  ];
  for (const step of [...wrong, { expect: "a", status: "failed" }]) {
    const steps = [{ execute: "a", attempts: ["success"] }, step];
    await assert.rejects(replay(lib, { name: "wrong", options: {}, steps }), /wrong: /);
  }
  await assert.rejects(replay(lib, { name: "wrong", options: {}, steps: [], x: 1 }), /unknown field x/);
  assert.throws(() => refuse(lib, { options: {}, mentions: [] }));
  assert.throws(() => refuse(lib, { options: { probes: 0 }, mentions: ["something else"] }));
});
