// The service of tests/grpc-cases.json, and a client for it.
import { once } from "node:events";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import { Registry } from "libbreaker";
import { breakerInterceptor } from "libbreaker/grpc";
import { assertHas } from "./helpers.js";

const encode = (message) => Buffer.from(JSON.stringify(message));
const method = (name, requestStream, responseStream) => [
  name,
  {
    path: `/test.Cases/${name}`,
    requestStream,
    responseStream,
    requestSerialize: encode,
    requestDeserialize: JSON.parse,
    responseSerialize: encode,
    responseDeserialize: JSON.parse,
  },
];
const SERVICE = Object.fromEntries([
  method("Get", false, false),
  method("Watch", false, true),
  method("Upload", true, false),
  method("Chat", true, true),
]);
const Client = grpc.makeGenericClientConstructor(SERVICE, "Cases");

/** Does what a request asks. With `hang` the rest is up to the test, through `calls`. */
async function handle(calls, call, callback) {
  const seen = { call, callback, had: call.getDeadline() - Date.now() };
  calls.push(seen);
  const [request] = call.request ? [call.request] : await once(call, "data");
  const { messages = 0, code = 0, times = Infinity, pushback, hang, headers } = request;
  if (headers) call.sendMetadata(grpc.Metadata.fromHttp2Headers({ attempt: `${calls.length}` }));
  for (let n = 0; n < messages; n++) call.write({ n });
  if (hang) return;
  const metadata = grpc.Metadata.fromHttp2Headers(pushback ? { "grpc-retry-pushback-ms": pushback } : {});
  const error = code && calls.length <= times ? { code, details: "as asked", metadata } : null;
  if (callback) callback(error, { ok: true });
  else if (error) call.emit("error", error);
  else call.end();
}

/** A server and a protected client, which last as long as the test. */
export async function rig(t, { clock, ...options } = {}, config = null) {
  const calls = [];
  const server = new grpc.Server();
  const handler = (call, callback) => handle(calls, call, callback);
  server.addService(SERVICE, { Get: handler, Watch: handler, Upload: handler, Chat: handler });
  const port = await promisify(server.bindAsync).call(server, "127.0.0.1:0", grpc.ServerCredentials.createInsecure());
  const registry = new Registry(config, { clock });
  const interceptors = [breakerInterceptor({ ...options, registry })];
  const channel = { interceptors, "grpc.enable_http_proxy": 0 };
  const client = new Client(`127.0.0.1:${port}`, grpc.credentials.createInsecure(), channel);
  t.after(() => {
    client.close();
    server.forceShutdown();
  });
  await promisify(client.waitForReady).call(client, Infinity);
  const snapshot = () => registry.snapshot().breakers["test.Cases"];
  const counts = (expected) => assertHas(snapshot(), expected);
  return { client, calls, registry, snapshot, counts, begin: (...parts) => begin(client, ...parts) };
}

/** Begins a call with one request. A stream of requests is left open. `ended` gives all that the caller got. */
function begin(client, name, request, options = {}) {
  const { requestStream, responseStream } = SERVICE[name];
  const got = { messages: [], error: null };
  const callback = (error, message) => (error ? Object.assign(got, { error }) : got.messages.push(message));
  const call = client[name](...(requestStream ? [] : [request]), options, ...(responseStream ? [] : [callback]));
  if (responseStream) call.on("data", (message) => callback(null, message)).on("error", callback);
  if (requestStream) call.write(request);
  const event = (name) => new Promise((resolve) => call.on(name, resolve));
  const ended = Promise.all([event("status"), responseStream && event("end")]).then(([{ code }]) => ({ ...got, code }));
  return { call, got, ended };
}
