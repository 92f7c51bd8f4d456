// Reads the format in which the package carries its wasm. bindings-wasm/pack.js writes it.
//
// The format is a list of single bytes and of copies of earlier bytes, as deflate is, and it is a sixth smaller
// because it knows roughly where it is in an instruction. That is called the context, and has two uses:
// - Each bit is coded by odds that are learned as the text is read, and each context has its own odds for a byte.
// - A copy starts at an earlier place with the same context, so its distance counts only those places.

/** A context is an opcode times 8, plus 4 inside an operand, plus the number of operands still to come. */
export const CONTEXTS = 2048;
/** The odds come in rows of this many: one row for each context, and then those for lengths and distances. */
export const ROW = 256;
export const ODDS = (CONTEXTS + 16) * ROW;
/** The coder's state is kept from this to 256 times this, where every engine holds it as a small integer. */
export const LOWEST = 1 << 22;

export const lengthOdds = (context: number): number => (CONTEXTS + (context & 3) * 2) * ROW;
export const distanceOdds = (length: number): number => (CONTEXTS + 8 + Math.min(length >> 2, 2) * 2) * ROW;

/** The context after a byte. Where it is wrong, as in data or a rare instruction, that costs only room. */
export function advance(context: number, byte: number): number {
  if (context & 3) return byte > 127 ? context | 4 : (context & ~4) - 1;
  // Loads and stores.
  if (byte > 0x27 && byte < 0x3f) return byte * 8 + 2;
  // Blocks, branches, calls, variables and integer constants.
  const hasOperand =
    (byte > 1 && byte < 5) || byte === 0x0c || byte === 0x0d || byte === 0x10 || (byte > 0x1f && byte < 0x43);
  return byte * 8 + (hasOperand ? 1 : 0);
}

/** The chance of a 1, in 4096ths. Odds start at 0, which is even, and their low 6 bits count their uses. */
export const chance = (odds: number): number => (odds >> 12) + 2048;

/** The odds after a bit. They move less as their uses grow, and never so far that either bit is impossible. */
export function learn(odds: number, bit: number): number {
  const uses = odds & 63;
  const step = ((((bit * 2 - 1) * (2046 << 12) - odds) * 2) / (uses * 2 + 3)) & -64;
  return odds + step + ((uses - 63) >>> 31);
}

/** `packed` is base64. The coder is the one known as rANS, for two symbols. */
export function unpack(packed: string, size: number): Uint8Array<ArrayBuffer> {
  const input = atob(packed);
  const bytes = new Uint8Array(size);
  const table = new Int32Array(ODDS);
  const places = Array.from({ length: CONTEXTS }, (): number[] => []);
  let state = 0;
  let read = 0;

  /** Reads a number, whose first `learned` bits choose the odds of the next. */
  function bits(first: number, count: number, learned: number): number {
    let value = 1;
    let x = state;
    for (let done = 0; done < count; done++) {
      while (x < LOWEST) x = (x << 8) | input.charCodeAt(read++);
      const at = first + (done < learned ? value : 0);
      const odds = table[at] as number;
      const one = chance(odds);
      const bit = ((x & 4095) - one) >>> 31;
      const share = (x >> 12) * one;
      x = bit ? share + (x & 4095) : x - share - one;
      table[at] = learn(odds, bit);
      value = value * 2 + bit;
    }
    state = x;
    return value;
  }

  function number(first: number, learned: number): number {
    const width = bits(first, 4, 4) - 16;
    return bits(first + 16 + width * 16, width, learned);
  }

  for (let at = 0, context = 0, from = 0, length = 0; at < size; at++) {
    const earlier = places[context] as number[];
    if (!length && bits(context * ROW, 1, 0) & 1) {
      length = number(lengthOdds(context), 4) + 1;
      from = earlier[earlier.length - number(distanceOdds(length), 2)] as number;
    }
    const byte = length ? (bytes[from++] as number) : bits(context * ROW, 8, 8) & 255;
    if (length) length--;
    bytes[at] = byte;
    earlier.push(at);
    context = advance(context, byte);
  }
  return bytes;
}
