// A proxy on loopback that holds back replies. Usage: node proxy.mjs PORT DELAY_MS
// It prints its own port. For each line of input, `reset` or `close`, it ends every connection and prints their number.
import { connect, createServer } from "node:net";
import { createInterface } from "node:readline";

const [port, delay] = process.argv.slice(2).map(Number);
const clients = new Set();
const proxy = createServer({ noDelay: true }, (client) => {
  const server = connect({ host: "127.0.0.1", port, noDelay: true });
  clients.add(client);
  client.pipe(server);
  server.on("data", (bytes) => setTimeout(() => client.write(bytes), delay));
  for (const socket of [client, server]) {
    socket.on("error", () => {});
    socket.on("close", () => {
      clients.delete(client);
      client.destroy();
      server.destroy();
    });
  }
});
proxy.listen(0, "127.0.0.1", () => console.log(String(proxy.address().port)));

for await (const how of createInterface({ input: process.stdin })) {
  for (const client of clients) how === "reset" ? client.resetAndDestroy() : client.destroy();
  console.log(String(clients.size));
}
process.exit();
