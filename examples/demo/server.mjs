// A dependency that fails on request, for the demo, the examples and the HTTP tests. README.md lists its routes.
import { once } from "node:events";
import { realpathSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const LOG_LENGTH = 1000;
const HEALTHS = ["up", "patchy", "sluggish", "limited", "down", "hang", "reset"];
const HEADERS = {
  "access-control-allow-origin": "*",
  "access-control-allow-methods": "*",
  "access-control-allow-headers": "*",
  "access-control-expose-headers": "*",
  "cache-control": "no-store",
};
const MEDIA_TYPES = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".json": "application/json",
  ".mjs": "text/javascript",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

const freshStats = () => ({ health: "up", requests: 0, hanging: 0, hangs_closed: 0, log: [] });

function send(response, status, body, headers = {}) {
  response.writeHead(status, { ...HEADERS, "content-type": "text/plain; charset=utf-8", ...headers }).end(body);
}

function sendHalf(response, then) {
  response.writeHead(200, { ...HEADERS, "content-type": "text/plain", "content-length": 8 }).write("half", then);
}

class FlakyService {
  #stats = freshStats();
  #visits = new Map();
  #staticDir;
  #home;

  constructor(staticDir, home) {
    this.#staticDir = staticDir;
    this.#home = home;
  }

  async handle(request, response) {
    const url = new URL(request.url, "http://localhost");
    const [, route, ...rest] = url.pathname.split("/");
    if (request.headers["access-control-request-method"]) return send(response, 204);
    if (route === "favicon.ico") return send(response, 204);
    if (url.pathname === "/" && this.#home) return send(response, 302, "", { location: this.#home });
    if (route === "control") return this.#control(response, ...rest);
    if (route === "static" && this.#staticDir) return this.#file(response, rest.join("/") || "index.html");

    const body = await buffer(request);
    this.#stats.requests++;
    this.#stats.log.push({ method: request.method, url: request.url, body: body.toString() });
    if (this.#stats.log.length > LOG_LENGTH) this.#stats.log.shift();

    const query = Object.fromEntries(url.searchParams);
    const headers = "retry_after" in query ? { "retry-after": query.retry_after } : {};
    const answer = (status, text = `status ${status}`) => send(response, Number(status), text, headers);
    switch (route === "api" ? this.#stats.health : route) {
      case "up":
        return answer(200);
      case "patchy":
        return answer(this.#stats.requests % 4 === 0 ? 503 : 200);
      case "sluggish":
        await sleep(600, undefined, { ref: false });
        return answer(200);
      case "limited":
        return send(response, 429, "status 429", { "retry-after": "8" });
      case "down":
        return answer(503);
      case "status":
        return answer(rest[0]);
      case "echo":
        return answer(query.status ?? 200, body);
      case "flaky": {
        const visits = (this.#visits.get(request.url) ?? 0) + 1;
        this.#visits.set(request.url, visits);
        return answer(visits > Number(rest[0]) ? 200 : (query.status ?? 503));
      }
      case "slow":
        await sleep(Number(rest[0]), undefined, { ref: false });
        return answer(200);
      case "reset":
        return request.socket.resetAndDestroy();
      case "cut":
        return sendHalf(response, () => request.socket.destroy());
      case "stall":
        sendHalf(response);
        return this.#hang(response);
      case "hang":
        return this.#hang(response);
      default:
        return answer(404);
    }
  }

  #control(response, action, health) {
    if (action === "clear") {
      this.#stats = freshStats();
      this.#visits.clear();
    } else if (action === "health" && HEALTHS.includes(health)) {
      this.#stats.health = health;
    } else if (action !== "stats") {
      return send(response, 404, `try stats, clear or health/{${HEALTHS}}`);
    }
    send(response, 200, JSON.stringify(this.#stats), { "content-type": "application/json" });
  }

  async #hang(response) {
    // A hang that began before a clear must not show in the counts after it.
    const stats = this.#stats;
    stats.hanging++;
    await once(response, "close");
    stats.hanging--;
    stats.hangs_closed++;
  }

  async #file(response, path) {
    // Parsing the URL has already removed every "..".
    const content = await readFile(join(this.#staticDir, path)).catch(() => null);
    if (!content) return send(response, 404, `no file ${path}`);
    send(response, 200, content, { "content-type": MEDIA_TYPES[extname(path)] ?? "application/octet-stream" });
  }
}

/** Listens on loopback, by default on a free port. With `home`, the root redirects to that path. */
export async function startServer({ port = 0, staticDir, home } = {}) {
  const service = new FlakyService(staticDir, home);
  const server = createServer((request, response) =>
    service.handle(request, response).catch((error) => send(response, 400, error.message)),
  );
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  const { values } = parseArgs({
    options: { port: { type: "string" }, static: { type: "string" }, "exit-with-stdin": { type: "boolean" } },
  });
  const { url, close } = await startServer({ port: Number(values.port ?? 0), staticDir: values.static });
  console.log(url);
  if (values["exit-with-stdin"]) process.stdin.on("end", close).resume();
}
