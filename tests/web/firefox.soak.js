import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { checkInBrowser } from "./browser-checks.js";
import { launch } from "./firefox.js";

const refused = (what) => `${what} is the caller's error: not counted, retried or replaced`;

const NO_STREAM_UPLOADS = { skip: "Firefox sends a stream as the text [object ReadableStream]" };

const exceptions = {
  "giving up early is no failure, and closes the connection": {
    skip: "Firefox keeps the connection of a stalled body that is cancelled after a read",
  },
  [refused("a stream without duplex")]: NO_STREAM_UPLOADS,
  [refused("a stream with keepalive")]: NO_STREAM_UPLOADS,
  "ten GETs of /stall, read by another response, open the circuit after three": {
    skip: "Firefox can begin to read a Response's stream after the check has aborted it",
  },
};

// A proxy that notes each request for another machine, and passes nothing on.
const outsideRequests = [];
function refuse(request) {
  outsideRequests.push(request.url);
  request.socket.destroy();
}
const proxy = createServer(refuse).on("connect", refuse).listen(0, "127.0.0.1").unref();
await once(proxy, "listening");

const firefox = await launch({ proxyPort: proxy.address().port });
// Firefox's cache holds a GET back for as long as an earlier body from the same URL is stalled.
await checkInBrowser(firefox, { exceptions, cache: "no-store" });

test(`Firefox ${firefox.version} asked for nothing but the tests' own servers`, () => {
  assert.deepEqual(outsideRequests, []);
});
