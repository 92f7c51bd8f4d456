import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after } from "node:test";
import { promisify } from "node:util";
import { startServer } from "../../examples/demo/server.mjs";

/** What tests/install/npm/use.js must report. */
export const EXPECTED = "status 200, status 503, TimeoutError, open";

const ROOT = new URL("../../", import.meta.url);

const { exports, peerDependencies } = JSON.parse(readFileSync(new URL("package.json", ROOT)));

/** The libraries that the subpaths adapt. */
export const PEERS = Object.keys(peerDependencies);

export const SUBPATHS = Object.keys(exports)
  .filter((path) => /^\.\/[\w-]+$/.test(path))
  .map((path) => path.replace(".", "libbreaker"));

/** The others adapt libraries that only Node can run. */
export const BROWSER_SUBPATHS = SUBPATHS.filter((path) => /http|axios|opentelemetry/.test(path));

/** Gives a consumer the checkout's copy of each peer that it lacks, which spares a download. */
export function linkPeers(folder) {
  for (const peer of PEERS) {
    const link = join(folder, "node_modules", peer);
    mkdirSync(dirname(link), { recursive: true });
    if (!existsSync(link)) symlinkSync(new URL(`node_modules/${peer}`, ROOT), link);
  }
}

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
