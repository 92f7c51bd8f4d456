// A flood of one error, tamed by a log guard. Usage: node examples/log-guard/server.mjs [PORT]
import { createServer } from "node:http";
import { guardConsole, LogGuard } from "libbreaker";

const configuration = { maxCount: 2, quietFor: "1s", maxTimestamps: 5 };
const guard = new LogGuard(configuration);
const log = guardConsole(guard);

class DatabaseError extends Error {}

const server = createServer((request, response) => {
  if (request.url !== "/history") return response.writeHead(404).end("Try /history\n");
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(guard.snapshot(), null, 2));
});

server.listen(Number(process.argv[2] ?? 0), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${server.address().port}/history`);
  console.log("configuration:", JSON.stringify(configuration));
  setInterval(() => log.error("query failed:", new DatabaseError("connection refused")), 20);
  setInterval(() => console.log("history:", JSON.stringify(guard.snapshot())), 1000);
});
