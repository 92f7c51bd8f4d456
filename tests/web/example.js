import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const example = (path) => fileURLToPath(new URL(`../../examples/${path}`, import.meta.url));

/** Runs an example until the test ends. Returns its process, and a function that reads its next line. */
export function start(t, path, ...args) {
  const child = spawn(process.execPath, [example(path), ...args], { stdio: ["ignore", "pipe", "ignore"] });
  t.after(() => child.kill());
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return { child, nextLine: async () => (await lines.next()).value ?? assert.fail(`${path} ended early`) };
}
