// Takes a Node and a Python client through an outage, and fails if either does not behave as a breaker should.
// Usage: node demo.mjs PYTHON
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { startServer } from "./server.mjs";

const PAUSE_MS = 300;
const MAX_ROUNDS = 50;
const COLOURS = { 200: 32, closed: 32, 503: 31, opened: 31, rejected: 33, half_opened: 36 };

const server = await startServer();
const control = async (path) => (await fetch(`${server.url}/control/${path}`)).json();

function startClient(program, file) {
  const script = fileURLToPath(new URL(file, import.meta.url));
  const child = spawn(program, [script, `${server.url}/api`], { stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    async call() {
      child.stdin.write("\n");
      return (await lines.next()).value ?? assert.fail(`${file} has stopped`);
    },
    stop: () => child.stdin.end(),
  };
}

function printRow(...cells) {
  const row = `  ${cells.map((cell) => String(cell).padEnd(30)).join("")}`.trimEnd();
  const paint = (word) => (word in COLOURS ? `\x1b[${COLOURS[word]}m${word}\x1b[0m` : word);
  console.log(process.stdout.isTTY ? row.replace(/\w+/g, paint) : row);
}

/** Sets the server's health, then calls until each client has told a matching story that many times. */
async function phase(title, health, expected, times) {
  console.log(`\n${title}`);
  let { requests } = await control(`health/${health}`);
  const seen = clients.map(() => 0);
  for (let round = 0; Math.min(...seen) < times; round++) {
    assert(round < MAX_ROUNDS, `a client never reported "${expected}"`);
    await sleep(PAUSE_MS);
    const stories = await Promise.all(clients.map((client) => client.call()));
    const received = (await control("stats")).requests - requests;
    requests += received;
    printRow(...stories, received);
    assert.equal(received, stories.filter((story) => !story.startsWith("rejected")).length);
    for (const [index, story] of stories.entries()) if (story === expected) seen[index]++;
  }
}

const clients = [startClient(process.execPath, "client.mjs"), startClient(process.argv[2], "client.py")];
printRow("Node", "Python", "Requests at the server");
await phase("The server is healthy.", "up", "200", 2);
await phase("The server goes down. Three failures in a row open each circuit.", "down", "503, opened, fallback", 1);
await phase("Callers get their fallback at once, and the server is left alone.", "down", "rejected, fallback", 2);
await phase("The server recovers. After two seconds open, one probe finds out.", "up", "half_opened, 200, closed", 1);
await phase("Traffic flows again.", "up", "200", 2);
for (const client of clients) client.stop();
await server.close();
