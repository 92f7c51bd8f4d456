import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { setImmediate, setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { Breaker, ManualClock } from "libbreaker";

/** Lets every call go as far as it can. */
export const settle = () => setImmediate();

/** A breaker on a manual clock. */
export function rig(options) {
  const clock = new ManualClock();
  const advance = (duration) => {
    clock.advance(duration);
    return settle();
  };
  return { breaker: new Breaker("test", { clock, ...options }), clock, advance };
}

export function boom() {
  throw new Error("boom");
}

/** A target that never ends, whatever it is told. */
export const hang = () => new Promise(() => {});

/** A target that ends only when its signal is aborted. */
export const untilAborted = ({ signal }) =>
  new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));

export function deferred() {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
}

/** Compares only the fields that `expected` has. */
export function assertHas(actual, expected) {
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, actual[key]])), expected);
}

export const assertCounts = (breaker, expected) => assertHas(breaker.snapshot(), expected);

export const KINDS =
  "started success failure ignored rejected retry fallback completed opened half_opened closed store_error hedge injected".split(
    " ",
  );

/** The events of `source` from now on. */
export function record(source, kinds = KINDS) {
  const events = [];
  for (const kind of kinds) source.on(kind, (event) => events.push(event));
  return events;
}

/** The warnings of this test from now on, which are then not printed. */
export function warnings(t) {
  const seen = [];
  t.mock.method(process, "emitWarning", (warning) => seen.push(warning));
  return seen;
}

/** What `main` prints, as JSON, when run with the package in a process of its own, which must exit cleanly. */
export async function inProcess(main, { env, input, flags = [] } = {}) {
  const script = `import * as lib from "libbreaker"; console.log(JSON.stringify(await (${main})(lib, ${JSON.stringify(input)})))`;
  const options = { cwd: new URL(".", import.meta.url), env: { ...process.env, ...env }, timeout: 120_000 };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [...flags, "--input-type=module", "-e", script],
    options,
  );
  return JSON.parse(stdout);
}

/** A loopback port that was just ours, and on which nothing listens now. */
export async function closedPort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Waits for something that gives no event. It always lets the event loop turn once after that. */
export async function until(condition) {
  while (!condition()) await setTimeout(1);
  await settle();
}
