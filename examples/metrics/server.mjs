// Serves /metrics for Prometheus and /breakers as JSON. Usage: node examples/metrics/server.mjs [PORT [STORE]]
import { createServer } from "node:http";
import { Registry } from "libbreaker";

const registry = new Registry({ store: process.argv[3], defaults: { consecutiveFailures: 3, openFor: "1min" } });

// In place of an application's traffic: one healthy dependency, and one that is down and awkwardly named.
async function traffic() {
  await registry.get("search").tryExecute(async () => "found");
  await registry.get('the "café"\nbackend\\').tryExecute(() => Promise.reject(new Error("down")));
}
for (let call = 0; call < 5; call++) await traffic();
setInterval(traffic, 1000);

const server = createServer((request, response) => {
  const send = (type, body) => response.writeHead(200, { "content-type": `${type}; charset=utf-8` }).end(body);
  const [path] = request.url.split("?");
  if (path === "/metrics") send("text/plain; version=0.0.4", registry.prometheus());
  else if (path === "/breakers") send("application/json", JSON.stringify(registry.snapshot(), null, 2));
  else response.writeHead(404).end("Try /metrics or /breakers\n");
});
server.listen(Number(process.argv[2] ?? 0), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${server.address().port}/metrics`);
});
