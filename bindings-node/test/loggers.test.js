import assert from "node:assert/strict";
import { Console } from "node:console";
import { Writable } from "node:stream";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { guardConsole, LogGuard, ManualClock, pinoHooks } from "libbreaker";
import pino from "pino";

function setUp() {
  const clock = new ManualClock();
  const lines = [];
  const stream = new Writable({
    write(chunk, _, done) {
      lines.push(String(chunk));
      done();
    },
  });
  return { clock, lines, stream, guard: new LogGuard({ maxCount: 2, quietFor: "1min", clock }) };
}

test("a guarded console drops a flood and then says how large it was", () => {
  const { clock, lines, stream, guard } = setUp();
  const console = guardConsole(guard, new Console(stream));
  for (let n = 0; n < 5; n++) console.error("charge %d failed:", n, new RangeError("no"));
  console.warn({ cause: new RangeError("in a field") });
  console.error(runInNewContext("new RangeError('from another realm')"));
  console.error(new TypeError("another type"));
  clock.advance("1min");
  console.error("again", new RangeError("no"));
  assert.deepEqual(
    lines.map((line) => line.split("\n")[0]),
    [
      "charge 0 failed: RangeError: no",
      "charge 1 failed: RangeError: no",
      "TypeError: another type",
      "again RangeError: no",
    ],
  );
  assert.match(lines.at(-1), /\(5 more suppressed\)\n$/);
});

test("a guarded console passes everything else on", () => {
  const { lines, stream, guard } = setUp();
  const console = guardConsole(guard, new Console(stream));
  for (let n = 0; n < 3; n++) console.error("no error here");
  console.log();
  console.log(null);
  console.count("visits");
  assert.deepEqual(lines, [...Array(3).fill("no error here\n"), "\n", "null\n", "visits: 1\n"]);
});

test("pino drops a flood in each of its forms, children included, and then counts it", () => {
  const { clock, lines, stream, guard } = setUp();
  const logger = pino({ hooks: pinoHooks(guard), base: null, timestamp: false }, stream);
  const child = logger.child({ order: 7 });
  for (let n = 0; n < 3; n++) {
    logger.error(new RangeError("bare"));
    child.error({ err: new RangeError("field") }, "charge %d failed", n);
    logger.debug(new RangeError("below the level, so not counted"));
    logger.info("no error");
  }
  clock.advance("1min");
  child.error(new RangeError("again"));
  child.error(new RangeError("and again"));
  assert.deepEqual(
    lines.map(JSON.parse).map(({ msg, order, suppressed, err }) => [msg, order, suppressed, err?.type]),
    [
      ["bare", undefined, undefined, "RangeError"],
      ["charge 0 failed", 7, undefined, "RangeError"],
      ...Array(3).fill(["no error", undefined, undefined, undefined]),
      ["again", 7, 4, "RangeError"],
      ["and again", 7, undefined, "RangeError"],
    ],
  );
});
