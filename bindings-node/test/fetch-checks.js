// What wrapFetch must do for any client with web streams, against the demo server. It runs in browsers too.

import { hangsClosed, stats } from "./http-replay.js";

function same(actual, expected) {
  const [found, wanted] = [JSON.stringify(actual), JSON.stringify(expected)];
  if (found !== wanted) throw new Error(`expected ${wanted}, found ${found}`);
}

const outcome = (promise) =>
  promise.then(
    () => "done",
    (error) => error.name,
  );

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function drain(reader, view) {
  while (!(await reader.read(view?.())).done);
}

const READS = {
  text: (response) => response.text(),
  json: (response) => response.json(),
  arrayBuffer: (response) => response.arrayBuffer(),
  bytes: (response) => response.bytes(),
  blob: (response) => response.blob(),
  formData: (response) => response.formData(),
  "a reader": (response) => drain(response.body.getReader()),
  "a reader with its own buffer": ({ body }) => drain(body.getReader({ mode: "byob" }), () => new Uint8Array(3)),
  async iteration({ body }) {
    for await (const _ of body);
  },
  pipeTo: ({ body }) => body.pipeTo(new WritableStream()),
  pipeThrough: ({ body }) => drain(body.pipeThrough(new TextDecoderStream()).getReader()),
  tee: ({ body }) => Promise.all(body.tee().map((half) => drain(half.getReader()))),
  "a clone": (response) => response.clone().text(),
  "both clones": (response) => Promise.all([response.clone().text(), response.text()]),
  "another response": (response) => new response.constructor(response.body).text(),
};

const used = async (request) => {
  await request.text();
  return [request];
};
const stream = () => new Blob(["order"]).stream();

/** Each gives the arguments of a call that no client with web streams will make. */
const REFUSED = {
  "a bad header": (url) => [url, { headers: { name: "a\nb" } }],
  "a forbidden method": (url) => [url, { method: "CONNECT" }],
  "a bad URL": () => ["http://"],
  "an unknown scheme": (url) => [url.replace("http", "gopher")],
  "a used Request": (url, { Request }) => used(new Request(url, { method: "PUT", body: "order" })),
  "a GET with a Request's body": (url, { Request }) => [
    new Request(url, { method: "PUT", body: "order" }),
    { method: "GET" },
  ],
  "a stream without duplex": (url) => [url, { method: "PUT", body: stream() }],
  "a stream with keepalive": (url) => [url, { method: "PUT", body: stream(), duplex: "half", keepalive: true }],
  "a locked stream"(url) {
    const body = stream();
    body.getReader();
    return [url, { method: "PUT", body, duplex: "half" }];
  },
  "a body that is no text": (url) => [url, { method: "PUT", body: Symbol() }],
  "a body that cannot become text": (url) => [url, { method: "PUT", body: Object.create(null) }],
};

/** Each takes what `rigFor` gives. */
export const CHECKS = {
  async "the caller gets the client's own response"({ guarded, client, url }) {
    let real;
    const fetch = async (...request) => (real = await client.fetch(...request));
    const response = await guarded({ fetch }).send(`${url}/api`);
    const plain = await client.fetch(`${url}/api`);
    same([response === real, Object.getPrototypeOf(response) === client.Response.prototype], [true, true]);
    const looks = (each) => [each.url, each.redirected, each.type, each.bodyUsed, each.body.locked, Object.keys(each)];
    same([looks(response), looks(response.clone())], [looks(plain), looks(plain)]);
    same(new Set([response.body, response.body]).size, 1);
    same(await client.Response.prototype.text.call(response), await plain.text());
  },

  async "a whole body reads as it does without a breaker, and bad content is no failure"({ guarded, client, url }) {
    const { send, counts } = guarded();
    const shown = async (value) => [
      value.constructor.name,
      value.type,
      (await value.text?.()) ?? (value.byteLength ? `${new Uint8Array(value)}` : value),
    ];
    let calls = 0;
    for (const body of ["", '\ufeff{"café":1}', "{bad", JSON.stringify("é".repeat(100_000))]) {
      for (const name of ["text", "json", "arrayBuffer", "bytes", "blob", "formData"]) {
        const read = async (fetch) => {
          const response = await fetch(`${url}/echo`, { method: "POST", body });
          const value = await response[name]().then(shown, (error) => error.name);
          return [value, name === "formData" || [response.bodyUsed, response.body.locked]];
        };
        same(await read(send), await read(client.fetch));
        calls++;
      }
    }
    same(counts(), { successes: calls, failures: 0, timeouts: 0 });
  },

  async "a body comes whole through every use of its stream"({ guarded, url }) {
    const { send, counts } = guarded();
    const reads = Object.values(READS).slice(6);
    for (const read of reads) await read(await send(`${url}/api`));
    same(await READS["another response"](await send(`${url}/api`)), "status 200");
    same(counts(), { successes: reads.length + 1, failures: 0, timeouts: 0 });
  },

  async "using a body twice is the caller's error"({ guarded, url }) {
    const { send, counts } = guarded();
    for (const take of [READS.text, READS.blob, READS.pipeTo, ({ body }) => body.getReader()]) {
      const response = await send(`${url}/api`);
      await take(response);
      const again = [response.text(), (async () => response.clone())()];
      same(await Promise.all(again.map(outcome)), ["TypeError", "TypeError"]);
    }
    same(counts().failures, 0);
  },

  async "giving up early is no failure, and closes the connection"({ guarded, url }) {
    const { send, counts } = guarded({ abandonedAfter: "1h" });
    await (await send(`${url}/stall`)).body.cancel();
    for await (const _ of (await send(`${url}/stall`)).body) break;
    const caller = new AbortController();
    const reading = outcome((await send(`${url}/stall`, { signal: caller.signal })).text());
    caller.abort();
    same(await reading, "AbortError");
    await hangsClosed(url, 3);
    same(counts().failures, 0);
  },

  async "a timeout that passes while nobody reads is no failure"({ guarded, url }) {
    const { send, counts } = guarded();
    const caller = new AbortController();
    const response = await send(`${url}/stall`, { signal: caller.signal });
    caller.abort(new DOMException("too late", "TimeoutError"));
    same((await outcome(response.text())) === "done", false);
    same(counts(), { successes: 1, failures: 0, timeouts: 0 });
  },

  async "giving up on a body that has stalled is a timeout"({ guarded, lib, url }) {
    const clock = new lib.ManualClock();
    const { send, counts } = guarded({ clock, abandonedAfter: "5s" });
    for (const waited of ["4s", "5s"]) {
      const reader = (await send(`${url}/stall`)).body.getReader();
      await reader.read();
      reader.read();
      await pause();
      clock.advance(waited);
      await reader.cancel();
    }
    same(counts(), { successes: 2, failures: 1, timeouts: 1 });
  },

  async "with only a timeout, stalled bodies open the circuit, and are not cut off"({ guarded, lib, url }) {
    const clock = new lib.ManualClock();
    const { send, counts } = guarded({ clock, timeout: "2s", consecutiveFailures: 3, openFor: "1000h" });
    const ended = [];
    for (const [before, name] of ["text", "blob", "json"].entries()) {
      outcome((await send(`${url}/stall`))[name]()).then((how) => ended.push(how));
      while (counts().timeouts === before) await pause(clock.advance("2s"));
    }
    same([await outcome(send(`${url}/api`)), ended], ["CircuitOpenError", []]);
  },

  async "a stream may be silent for longer than the timeout"({ guarded, lib, url }) {
    const clock = new lib.ManualClock();
    const { send, counts } = guarded({ clock, timeout: "2s" });
    outcome(READS["a reader"](await send(`${url}/stall`)));
    for (let round = 0; round < 5; round++) await pause(clock.advance("1min"));
    same(counts().failures, 0);
  },

  async "a hedge answers for a request that hangs, whose connection is closed"({ guarded, client, lib, url }) {
    const clock = new lib.ManualClock();
    const [paths, real] = [["hang", "echo"], client.fetch];
    const fetch = async (request, init) => real(`${url}/${paths.shift()}`, { ...init, body: await request.text() });
    const { send, counts } = guarded({ clock, fetch, hedgeAfter: "1s" });
    const responding = send(new client.Request(url, { method: "PUT", body: "order" }));
    while ((await stats(url)).requests === 0) await pause(5);
    clock.advance("1s");
    const response = await responding;
    await hangsClosed(url, 1);
    same([await response.text(), counts()], ["order", { successes: 1, failures: 0, timeouts: 0 }]);
  },

  async "an injected failure sends nothing"({ guarded, url }) {
    const { send, counts } = guarded({ injectFailureRate: 1, retries: 1, retryDelay: 0 });
    same(await outcome(send(`${url}/api`)), "InjectedError");
    same([counts().failures, (await stats(url)).requests], [2, 0]);
  },
};

for (const [name, read] of Object.entries(READS)) {
  for (const [path, timeouts] of [
    ["cut", 0],
    ["stall", 3],
  ]) {
    CHECKS[`ten GETs of /${path}, read by ${name}, open the circuit after three`] = async ({ guarded, url }) => {
      const { send, counts } = guarded({ consecutiveFailures: 3, openFor: "1h" });
      const opened = [];
      for (let call = 0; call < 10; call++) {
        const caller = new AbortController();
        const reading = send(`${url}/${path}`, { signal: caller.signal }).then((response) => {
          if (timeouts) pause(5).then(() => caller.abort(new DOMException("too slow", "TimeoutError")));
          return read(response);
        });
        const how = await outcome(reading);
        same(how === "done", false);
        opened.push(how === "CircuitOpenError");
      }
      same([opened.indexOf(true), opened.lastIndexOf(false)], [3, 2]);
      same([counts().failures, counts().timeouts], [3, timeouts]);
    };
  }
}

for (const [name, make] of Object.entries(REFUSED)) {
  CHECKS[`${name} is the caller's error: not counted, retried or replaced`] = async ({ guarded, client, url }) => {
    const { send, registry } = guarded({ retries: 2, retryDelay: 0, fallback: () => new Response() });
    same(await outcome(send(...(await make(`${url}/echo`, client)))), "TypeError");
    for (const { failures, retries } of Object.values(registry.snapshot().breakers)) same([failures, retries], [0, 0]);
  };
}

export function rigFor(lib, client, url) {
  function guarded(options) {
    const registry = new lib.Registry();
    function counts() {
      const { successes, failures, timeouts } = registry.snapshot().breakers[url];
      return { successes, failures, timeouts };
    }
    return { send: lib.wrapFetch({ fetch: client.fetch, ...options, registry }), registry, counts };
  }
  return { lib, client, url, guarded };
}
