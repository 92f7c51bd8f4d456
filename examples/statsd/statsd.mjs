// A monitor that reports to StatsD. Usage: node examples/statsd/statsd.mjs [PORT]
import { createSocket } from "node:dgram";
import { Breaker } from "libbreaker";

class StatsdMonitor {
  #prefix;
  #send;

  constructor(name, send) {
    // A colon, a bar or a newline in the name would change the meaning of the line.
    this.#prefix = `breaker.${name.replace(/[^\w-]/g, "_")}`;
    this.#send = send;
  }

  logSuccess(milliseconds) {
    this.#send(`${this.#prefix}.success:${Math.round(milliseconds)}|ms`);
  }

  logFailure(milliseconds) {
    this.#send(`${this.#prefix}.failure:${Math.round(milliseconds)}|ms`);
  }

  logOpened() {
    this.#send(`${this.#prefix}.open:1|g`);
  }

  logClosed() {
    this.#send(`${this.#prefix}.open:0|g`);
  }

  logError() {
    this.#send(`${this.#prefix}.fallback:1|c`);
  }
}

// Metrics must neither keep the program alive nor bring it down.
const socket = createSocket("udp4").unref().on("error", console.warn);
const send = (line) => socket.send(line, Number(process.argv[2] ?? 8125), "127.0.0.1");

const name = "payments:eu";
const payments = new Breaker(name, { consecutiveFailures: 1, monitor: new StatsdMonitor(name, send) });

await payments.execute(async () => "paid");
await payments.execute(() => Promise.reject(new Error("declined")), { fallback: "pay later" });
payments.reset();
