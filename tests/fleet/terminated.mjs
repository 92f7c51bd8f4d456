// Three worker threads each open a breaker of their own, and are terminated. It then waits for its input to end.
import { once } from "node:events";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { Registry } from "libbreaker";

if (isMainThread) {
  for (const name of ["api", "mail", "search"]) {
    const worker = new Worker(new URL(import.meta.url), { workerData: name });
    console.log((await once(worker, "message"))[0]);
    await worker.terminate();
  }
  console.log("terminated");
  await once(process.stdin.resume(), "end");
} else {
  const registry = Registry.load(process.env.CONFIG);
  const breaker = registry.get(workerData);
  breaker.start().failure(new Error("down"));
  const ready = await registry.ready();
  parentPort.postMessage(`${breaker.state} ${ready}`);
  setInterval(() => registry, 1000);
}
