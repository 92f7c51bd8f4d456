// Finds the functions and constants that some exports can reach, by the relocations that the linker has left.
// They tell a pointer from a number, which the code alone does not. The format is that of WebAssembly's tool conventions.
import assert from "node:assert/strict";
import { bodies, Reader, Section, section, segments } from "./binary.js";

const SYMBOL_TABLE = 8;
const Kind = { Function: 0, Data: 1, Section: 3 };
const UNDEFINED = 0x10;
const EXPLICIT_NAME = 0x40;
const Relocation = { Call: 0, SlotInCode: 1, SlotInData: 2, Addresses: [3, 4, 5], Others: [6, 7, 20] };

/** Each symbol's name, and where its code or data is in the file. */
function symbols(wasm) {
  const [functions, data, linking] = [bodies(wasm), segments(wasm), section(wasm, "linking")];
  linking.number();
  while (linking.number() !== SYMBOL_TABLE) linking.span();
  linking.number();
  return linking.list(() => {
    const [kind, flags] = [linking.number(), linking.number()];
    if (kind !== Kind.Data) {
      const index = linking.number();
      const named = kind !== Kind.Section && (flags & (UNDEFINED | EXPLICIT_NAME)) !== UNDEFINED;
      const name = named ? linking.text() : "";
      return { name, ...(kind === Kind.Function && functions[index]) };
    }
    const name = linking.text();
    if (flags & UNDEFINED) return { name };
    const [segment, offset, size] = [data[linking.number()], linking.number(), linking.number()];
    // What starts as zeros is not in the file.
    if (!segment || offset >= segment.end - segment.start) return { name };
    return {
      name,
      address: segment.address + offset,
      start: segment.start + offset,
      end: segment.start + offset + size,
    };
  });
}

/** Each place in a section that refers to a symbol, and the slot of the function table if it does so through that. */
function references(wasm, name, id) {
  const [{ at: start }, list] = [section(wasm, id), section(wasm, name)];
  list.number();
  const all = list.list(() => {
    const [type, at, symbol] = [list.number(), start + list.number(), list.number()];
    if (Relocation.Others.includes(type)) return [];
    if (type === Relocation.SlotInCode) return { at, symbol, slot: new Reader(wasm, at).number() };
    if (type === Relocation.SlotInData) return { at, symbol, slot: wasm.readUInt32LE(at) };
    if (Relocation.Addresses.includes(type)) list.number();
    else assert.equal(type, Relocation.Call, "an unknown type of relocation");
    return { at, symbol };
  });
  return all.flat();
}

/** The slots of the function table, and the addresses of data, that the functions called `roots` may use. */
export function reach(wasm, roots) {
  const all = symbols(wasm);
  const places = [...references(wasm, "reloc.CODE", Section.Code), ...references(wasm, "reloc.DATA", Section.Data)];
  const reached = new Set(roots.map((root) => all.find(({ name }) => name === root) ?? assert.fail(`no ${root}`)));
  const [slots, addresses] = [new Set(), new Set()];
  for (const { start, end, address } of reached) {
    for (let at = start; address && at < end; at++) addresses.add(address + at - start);
    for (const { at, symbol, slot } of places) {
      if (!(at >= start && at < end)) continue;
      reached.add(all[symbol]);
      if (slot) slots.add(slot);
    }
  }
  return { slots, addresses };
}
