// Two cluster workers, each with a worker thread. All four fail once and end without closing anything.
import cluster from "node:cluster";
import { once } from "node:events";
import { isMainThread, Worker } from "node:worker_threads";
import { Registry } from "libbreaker";

async function succeeds(child) {
  const [status] = await once(child, "exit");
  if (status !== 0) process.exit(1);
}

if (cluster.isPrimary && isMainThread) {
  await Promise.all([cluster.fork(), cluster.fork()].map(succeeds));
} else {
  const registry = Registry.load(process.env.CONFIG);
  const breaker = registry.get("api");
  await registry.ready();
  breaker.start().failure(new Error("down"));
  if (isMainThread) {
    await succeeds(new Worker(new URL(import.meta.url)));
    cluster.worker.disconnect();
  }
}
