// Reads as much of a wasm file as splitting it needs.

export const Section = { Custom: 0, Code: 10, Data: 11 };

export class Reader {
  constructor(bytes, at) {
    this.bytes = bytes;
    this.at = at;
  }

  /** A number in LEB128. A signed one is read rightly only if it is not negative. */
  number() {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      const byte = this.bytes[this.at++];
      value |= (byte & 127) << shift;
      if (byte < 128) return value;
    }
  }

  /** Passes over a length and that many bytes, and says where those start and end. */
  span() {
    const length = this.number();
    this.at += length;
    return { start: this.at - length, end: this.at };
  }

  text() {
    const { start, end } = this.span();
    return this.bytes.toString("utf8", start, end);
  }

  list(read) {
    return Array.from({ length: this.number() }, read);
  }
}

/** A reader of the section that has this id, or this name if it is a custom one. */
export function section(wasm, wanted) {
  for (const file = new Reader(wasm, 8); file.at < wasm.length; ) {
    const [id, contents] = [file.number(), new Reader(wasm, file.span().start)];
    if ((id === Section.Custom ? contents.text() : id) === wanted) return contents;
  }
  throw new Error(`the wasm has no section ${wanted}`);
}

/** The names of the functions among the module's "imports" or "exports". */
export const functionNames = (wasm, list) =>
  WebAssembly.Module[list](new WebAssembly.Module(wasm)).flatMap(({ kind, name }) => (kind === "function" ? name : []));

/** Where each function's body starts and ends, by its index. An imported function has neither. */
export function bodies(wasm) {
  const code = section(wasm, Section.Code);
  return [...functionNames(wasm, "imports").map(() => ({})), ...code.list(() => code.span())];
}

/** Where each piece of data starts and ends in the file, and its address in memory. */
export function segments(wasm) {
  const data = section(wasm, Section.Data);
  return data.list(() => {
    // Its flags and `i32.const`, the address, and `end`.
    data.at += 2;
    const address = data.number();
    data.at++;
    return { address, ...data.span() };
  });
}
