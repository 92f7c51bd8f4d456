// Compresses the wasm for the npm package. unpack.ts describes the format, and holds what both sides must agree on.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { transformSync } from "esbuild";

const source = readFileSync(new URL("../bindings-node/src/platform/unpack.ts", import.meta.url), "utf8");
const { advance, chance, CONTEXTS, distanceOdds, learn, lengthOdds, LOWEST, ODDS, ROW, unpack } = await import(
  `data:text/javascript,${encodeURIComponent(transformSync(source, { loader: "ts" }).code)}`
);

const LONGEST = 256;
const FARTHEST = 65535;
/** How many earlier places are tried for a copy. */
const TRIES = 2000;
/** Each round chooses the copies by the prices that the one before came to. */
const ROUNDS = 5;

/** Each place's byte, its context and the copies that could start there, each longer and farther than the last. */
function survey(bytes) {
  const counts = new Int32Array(CONTEXTS);
  const alike = new Map();
  let next = 0;
  return Array.from(bytes, (byte, at) => {
    const context = next;
    next = advance(context, byte);
    const rank = counts[context]++;
    const key = (context << 16) | (byte << 8) | bytes[at + 1];
    const earlier = alike.get(key) ?? [];
    const copies = [];
    const most = Math.min(LONGEST, bytes.length - at);
    for (let back = 1, best = 1; back <= Math.min(earlier.length, TRIES) && best < most; back++) {
      const other = earlier[earlier.length - back];
      if (rank - other.rank > FARTHEST) break;
      if (bytes[other.at + best] !== bytes[at + best]) continue;
      let length = 0;
      while (length < most && bytes[other.at + length] === bytes[at + length]) length++;
      if (length > best) copies.push({ length, distance: rank - other.rank });
      best = Math.max(best, length);
    }
    earlier.push({ at, rank });
    alike.set(key, earlier);
    return { byte, context, copies };
  });
}

// These mirror the reading in unpack.ts. `put` gets each bit, after the position of its odds.
function putBits(put, first, count, learned, value) {
  for (let done = 0, read = 1; done < count; done++) {
    const bit = (value >> (count - 1 - done)) & 1;
    put(first + (done < learned ? read : 0), bit);
    read = read * 2 + bit;
  }
}

function putNumber(put, first, learned, value) {
  const width = 31 - Math.clz32(value);
  putBits(put, first, 4, 4, width);
  putBits(put, first + 16 + width * 16, width, learned, value);
}

function putStep(put, { byte, context }, { length, distance }) {
  put(context * ROW, distance ? 1 : 0);
  if (!distance) return putBits(put, context * ROW, 8, 8, byte);
  putNumber(put, lengthOdds(context), 4, length - 1);
  putNumber(put, distanceOdds(length), 2, distance);
}

/** The cheapest bits for the places, if bits are as common as in `before`. Each is its odds' position times 2, plus itself. */
function choose(places, before) {
  const counts = new Float64Array(ODDS * 2).fill(0.4);
  for (const bit of before) counts[bit]++;
  const prices = counts.map((count, bit) => Math.log2(1 + counts[bit ^ 1] / count));
  const totals = new Float64Array(places.length + 1).fill(Infinity, 0, -1);
  const steps = new Array(places.length);
  let total;
  const add = (odds, bit) => {
    total += prices[odds * 2 + bit];
  };
  function weigh(at, step) {
    total = totals[at + step.length];
    putStep(add, places[at], step);
    if (total < totals[at]) [totals[at], steps[at]] = [total, step];
  }
  for (let at = places.length - 1; at >= 0; at--) {
    weigh(at, { length: 1, distance: 0 });
    let length = 2;
    for (const copy of places[at].copies) {
      // Cutting a very long copy short gains nothing, and the runs of zeros would take long to try.
      if (copy.length > 64) length = copy.length;
      for (; length <= copy.length; length++) weigh(at, { length, distance: copy.distance });
    }
  }
  const bits = [];
  for (let at = 0; at < places.length; at += steps[at].length) {
    putStep((odds, bit) => bits.push(odds * 2 + bit), places[at], steps[at]);
  }
  return bits;
}

/** rANS is written backwards, so the chances are worked out first. */
function encode(bits) {
  const table = new Int32Array(ODDS);
  const chances = bits.map((bit) => {
    const odds = table[bit >> 1];
    table[bit >> 1] = learn(odds, bit & 1);
    return chance(odds);
  });
  const output = [];
  let state = LOWEST;
  for (let at = bits.length - 1; at >= 0; at--) {
    const [start, width] = bits[at] & 1 ? [0, chances[at]] : [chances[at], 4096 - chances[at]];
    for (; state >= width * (LOWEST >> 4); state >>= 8) output.push(state & 255);
    state = (Math.floor(state / width) << 12) + (state % width) + start;
  }
  for (; state; state >>= 8) output.push(state & 255);
  return Buffer.from(output.reverse());
}

/** The text that `unpack` turns back into these bytes. */
export function pack(bytes) {
  const places = survey(bytes);
  // The first prices are those of using no copies.
  let bits = choose(
    places.map((place) => ({ ...place, copies: [] })),
    [],
  );
  for (let round = 0; round < ROUNDS; round++) bits = choose(places, bits);
  const packed = encode(bits).toString("base64");
  assert.ok(Buffer.from(bytes).equals(unpack(packed, bytes.length)), "the packed wasm does not unpack to itself");
  return packed;
}
