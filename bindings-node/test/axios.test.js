import assert from "node:assert/strict";
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { Agent } from "node:http";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";
import { after, beforeEach, test } from "node:test";
import axios, { AxiosError, CanceledError } from "axios";
import { CircuitOpenError, ManualClock, Registry, TimeoutError, wrapFetch } from "libbreaker";
import { guardAxios } from "libbreaker/axios";
import { startServer } from "../../examples/demo/server.mjs";
import { endlessBodies, serve } from "./fetch-helpers.js";
import { assertHas, boom, inProcess, until } from "./helpers.js";
import { stats } from "./http-replay.js";

const { url, close } = await startServer();
after(close);
beforeEach(() => fetch(`${url}/control/clear`));

function rig(options, config, from = axios) {
  const clock = new ManualClock();
  const registry = new Registry(null, { clock });
  const api = guardAxios(from.create({ baseURL: url, proxy: false, ...config }), { ...options, registry });
  const counts = (expected, name = url) => assertHas(registry.snapshot().breakers[name], expected);
  return { api, clock, registry, counts };
}

for (const adapter of ["http", "fetch"]) {
  test(`${adapter}: a status is an AxiosError with its response, unless validateStatus accepts it`, async () => {
    const { api, counts } = rig({}, { adapter });
    const error = await api.put("/echo?status=404", { id: 7 }).catch((error) => error);
    assert.ok(error instanceof AxiosError);
    assertHas(error.response, { status: 404, data: { id: 7 }, config: error.config });
    assert.equal((await api.get("/status/503", { validateStatus: null })).status, 503);
    await assert.rejects(api.get("/status/200", { validateStatus: () => false }), { status: 200 });
    counts({ successes: 2, failures: 1 });
  });

  test(`${adapter}: interceptors and transforms run once for all the attempts`, async () => {
    const ran = [];
    const note = (step) => (value) => ran.push(step) && value;
    const transforms = { transformRequest: note("encode"), transformResponse: note("decode") };
    const { api } = rig({ retries: 2, retryDelay: 0 }, { adapter, ...transforms });
    api.interceptors.request.use(note("request"));
    api.interceptors.response.use(note("response"));
    assert.equal((await api.put("/flaky/2", "order", { params: { a: 1 } })).data, "status 200");
    assert.deepEqual(ran, ["request", "encode", "decode", "response"]);
    assert.deepEqual((await stats(url)).log, Array(3).fill({ method: "PUT", url: "/flaky/2?a=1", body: "order" }));
  });

  test(`${adapter}: a signal and a CancelToken give a CanceledError, even during the wait for a retry`, async () => {
    const { api, registry, counts } = rig({ retries: 1, retryDelay: "1s" }, { adapter });
    const [controller, source] = [new AbortController(), axios.CancelToken.source()];
    const configs = [{ signal: controller.signal }, { cancelToken: source.token }];
    const answers = configs.map((config) => api.get("/status/503", config).catch((error) => error));
    await until(() => registry.snapshot().breakers[url]?.failures === 2);
    controller.abort();
    source.cancel("left the page");
    const errors = await Promise.all(answers);
    assert.ok(errors.every((error) => error instanceof CanceledError));
    assert.equal(errors[1].message, "left the page");
    counts({ failures: 2, inFlight: 0 });
  });

  test(`${adapter}: the caller's mistakes get axios's errors, and count against nobody`, async () => {
    const { api, registry } = rig({ fallback: assert.fail }, { adapter });
    for (const config of [
      { url: "/echo", method: "PUT", data: "too long", maxBodyLength: 2 },
      { url: "/status/200", maxContentLength: 2 },
      { url: "/status/200", adapter: "carrier pigeon" },
      { url: "/status/200", headers: { "a name": "value" } },
      { url: "gopher://127.0.0.1/" },
      { url: "/status/200", baseURL: "" },
      { url: null, baseURL: "" },
    ]) {
      const expected = await axios({ baseURL: url, proxy: false, adapter, ...config }).then(assert.fail, (e) => e);
      await assert.rejects(api(config), { message: expected.message });
    }
    for (const [name, { failures }] of Object.entries(registry.snapshot().breakers)) assert.equal(failures, 0, name);
  });

  test(`${adapter}: axios's own timeout is a failure`, async () => {
    const { api, counts } = rig({}, { adapter, timeout: 1 });
    await assert.rejects(api.get("/hang"), /timeout of 1ms exceeded/);
    counts({ failures: 1 });
  });

  test(`${adapter}: a fallback may pass on the stream of the response that failed`, async (t) => {
    const { address, replies } = await endlessBodies(t, 503);
    const { api } = rig({ fallback: ({ value }) => ({ data: value.data }) }, { adapter, responseType: "stream" });
    const { status, data } = await api.get(address);
    replies[0].end(" and end");
    assert.deepEqual([status, await text(data)], [200, "start and end"]);
  });
}

test("no way of choosing an adapter goes round the breaker, or through it twice", async () => {
  const set = (config) => Object.assign(config, { adapter: "fetch" });
  const wrap = (config) => {
    const inner = axios.getAdapter(config.adapter);
    return Object.assign(config, { adapter: (final) => inner(final) });
  };
  for (const prepare of [
    () => ({ adapter: "fetch" }),
    (api) => void set(api.defaults),
    (api) => void api.interceptors.request.use(set),
    (api) => void api.interceptors.request.use(wrap),
    (api) => void api.interceptors.request.clear(),
    (api) => api.interceptors.request.use(set) + 1 && { transitional: { legacyInterceptorReqResOrdering: false } },
  ]) {
    const { api, counts } = rig();
    await assert.rejects(api.get("/status/503", prepare(api)), { status: 503 });
    counts({ failures: 1, successes: 0 });
  }
});

test("a custom adapter is protected, and a default header that was removed stays so", async () => {
  const adapter = async ({ headers }) => ({ status: 500, data: headers.has("x-token") });
  const { api, counts } = rig({}, { adapter, headers: { "x-token": "secret" } });
  api.interceptors.request.use((config) => config.headers.delete("x-token") && config);
  assert.equal((await api.get("/")).data, false);
  counts({ failures: 1 });
});

test("an interceptor that sends error.config again makes one more call", async () => {
  const { api, counts } = rig();
  api.interceptors.response.use(null, ({ config }) => api(config));
  assert.equal((await api.get("/flaky/1?status=401")).status, 200);
  counts({ successes: 2 });
});

test("created instances share the breakers, and none can be guarded twice", async () => {
  const { api } = rig({ consecutiveFailures: 1 });
  const child = api.create().create({ baseURL: `${url}/status` });
  await assert.rejects(child.get("/503"), AxiosError);
  await assert.rejects(api.get("/status/200"), CircuitOpenError);
  assert.equal((await axios.get(`${url}/status/200`, { proxy: false })).status, 200);
  for (const instance of [api, child]) assert.throws(() => guardAxios(instance), /already has a breaker/);
  assert.throws(() => guardAxios({ timeout: "1s" }), /needs axios/);
});

test("errors are those of the caller's own copy of axios", async () => {
  const other = createRequire(import.meta.url)("axios");
  assert.notEqual(other.AxiosError, AxiosError);
  await assert.rejects(rig({}, {}, other).api.get("/status/503"), other.AxiosError);
});

test("a timeout in the queue of a full agent does not count", async (t) => {
  const replies = [];
  const address = await serve(t, (_, response) => replies.push(response.writeHead(200)) && response.flushHeaders());
  const { api, clock, counts } = rig({ timeout: "1s" }, { httpAgent: new Agent({ maxSockets: 1 }) });
  const { data } = await api.get(address, { responseType: "stream" });
  const queued = api.get(address);
  clock.advance("1s");
  await assert.rejects(queued, TimeoutError);
  counts({ failures: 0, ignored: 1 }, address);
  data.destroy();
  await once(replies[0], "close");
});

test("the files of a form and a web stream are closed if they are never sent", async () => {
  const { api } = rig({ mode: "force_open" });
  const file = createReadStream(new URL(import.meta.url));
  await assert.rejects(api.putForm("/", { name: "text", file }), { code: /^ERR_BREAKER/ });
  assert.ok(file.destroyed);
  let cancelled = false;
  const stream = new ReadableStream({ cancel: () => (cancelled = true) });
  await assert.rejects(api.put("/", stream, { adapter: "fetch" }), { code: /^ERR_BREAKER/ });
  assert.ok(cancelled);
});

test("a redirect that beforeRedirect refuses does not count, but a loop or a bad Location does", async (t) => {
  const address = await serve(t, ({ url }, response) =>
    response.writeHead(302, { location: url === "/bad" ? "http://[" : "/" }).end(),
  );
  const options = { retries: 1, retryDelay: 0 };
  const { api, registry, counts } = rig(options);
  await assert.rejects(api.get(address, { beforeRedirect: boom }), /boom/);
  counts({ ignored: 1, failures: 0, retries: 0 }, address);
  for (const send of [
    () => api.get(`${address}/bad`, { beforeRedirect() {} }),
    () => api.get(address, { beforeRedirect() {} }),
    () => api.get(address, { adapter: "fetch" }),
    () => wrapFetch({ ...options, registry })(address),
  ]) {
    registry.clear();
    await assert.rejects(send());
    counts({ ignored: 0, failures: 2, retries: 1 }, address);
  }
});

test("it needs no ReadableStream", async () => {
  const data = await inProcess(async () => {
    const [{ default: axios }, { guardAxios }] = [await import("axios"), await import("libbreaker/axios")];
    delete globalThis.ReadableStream;
    delete process.getBuiltinModule;
    const adapter = async ({ data }) => ({ status: 200, data });
    return (await guardAxios(axios.create({ adapter })).put("http://127.0.0.1/", { id: 7 })).data;
  });
  assert.deepEqual(data, { id: 7 });
});
