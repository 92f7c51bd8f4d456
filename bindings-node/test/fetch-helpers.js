import { once } from "node:events";
import { Agent, createServer } from "node:http";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Registry, wrapFetch } from "libbreaker";
import * as nodeFetch3 from "node-fetch";
import nodeFetch2 from "node-fetch-2";
import undici from "undici";

setFlagsFromString("--expose-gc");
export const gc = runInNewContext("gc");

// On a connection that is kept, node-fetch 2 takes the end of a chunked body for a cut in some builds of Node,
// such as Debian 13's, with or without a breaker.
const agent = new Agent({ keepAlive: false });
const closingFetch2 = (input, init) => nodeFetch2(input, { agent, ...init });

export const WEB_CLIENTS = { "Node's fetch": { fetch, Request, Response }, undici };
export const NODE_FETCHES = {
  "node-fetch 2": { fetch: closingFetch2, Request: nodeFetch2.Request, Response: nodeFetch2.Response },
  "node-fetch 3": { ...nodeFetch3, fetch: nodeFetch3.default },
};
export const CLIENTS = { ...WEB_CLIENTS, ...NODE_FETCHES };

/** A wrapped fetch, and the snapshot of its breaker for `origin`. */
export function guardedAt(origin, options) {
  const registry = new Registry();
  const breakers = () => registry.snapshot().breakers;
  return { send: wrapFetch({ ...options, registry }), registry, breakers, snapshot: () => breakers()[origin] };
}

/** The address of a server that lasts as long as the test. */
export async function serve(t, handler) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A server that sends a status and the start of a body. The rest is up to the test, through `replies`. */
export async function endlessBodies(t, status = 200) {
  const [closings, replies] = [[], []];
  const address = await serve(t, (_, response) => {
    closings.push(once(response, "close"));
    replies.push(response);
    response.writeHead(status).write("start");
  });
  return { address, closings, replies };
}
