import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { promisify } from "node:util";
import { startServer } from "../../examples/demo/server.mjs";

/** What tests/install/npm/use.js must report. */
export const EXPECTED = "status 200, status 503, TimeoutError, open";

/** Copies tests/install/npm out of the checkout, and installs the tarball that TARBALL names and any `extras` there. */
export async function installConsumer(...extras) {
  const folder = mkdtempSync(join(tmpdir(), "libbreaker-npm-"));
  cpSync(new URL("../install/npm", import.meta.url), folder, { recursive: true });
  const { url, close } = await startServer({ staticDir: folder });
  after(async () => {
    await close();
    rmSync(folder, { recursive: true });
  });
  const env = { ...process.env, API: url };
  const run = async (program, ...args) =>
    (await promisify(execFile)(program, args, { cwd: folder, env })).stdout.trim();
  await run("npm", "install", "--ignore-scripts", "--no-audit", process.env.TARBALL, ...extras);
  return { folder, url, run };
}
