// What the page's tests and its screenshot share: a store, the command, and a server.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { Registry } from "libbreaker";

/** A fleet in a folder of its own. `close` ends all that it started. */
export class Fleet {
  #home = mkdtempSync(join(tmpdir(), "fleet-"));
  #registries = [];
  #servers = [];

  constructor(store) {
    this.folder = join(this.#home, "breakers");
    this.store = store ?? `file://${this.folder}`;
  }

  async command(...words) {
    await promisify(execFile)(process.env.BREAKER, ["--store", this.store, ...words]);
  }

  /** Adds a member that has breakers of these names, and gives its registry. */
  async join(names, defaults = {}) {
    const registry = new Registry({ store: this.store, defaults });
    this.#registries.push(registry);
    for (const name of names) registry.get(name);
    while (!(await registry.ready()));
    return registry;
  }

  /** Starts `breaker serve`, and gives its process and its URL. */
  async serve(port = 0) {
    const words = ["serve", "--store", this.store, "--listen", String(port)];
    const server = spawn(process.env.BREAKER, words, { stdio: ["ignore", "pipe", "inherit"] });
    this.#servers.push(server);
    const [url] = await once(createInterface(server.stdout), "line");
    return { server, url };
  }

  async close() {
    for (const server of this.#servers) server.kill("SIGKILL");
    await Promise.all(this.#registries.map((registry) => registry.close()));
    rmSync(this.#home, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** Makes calls through a breaker, which fail with `error` if that is given. */
export async function call(breaker, times, error) {
  for (let made = 0; made < times; made++) {
    await breaker.tryExecute(() => (error ? Promise.reject(error) : Promise.resolve()));
  }
}
