import { jest } from "@jest/globals";
import * as lib from "libbreaker";
import fakeTimers from "./fake-timers.cjs";
import required from "./required.cjs";
import sandbox from "./sandbox.cjs";

describe("fake timers", () => fakeTimers(lib, globalThis, jest));
describe("sandbox", () => sandbox(lib, globalThis));

test.each(process.env.SUBPATHS.split(","))("%s can be imported", async (path) => {
  expect(Object.keys(await import(path))).not.toEqual([]);
});

test("import and require give one copy, wherever the node condition is set", () => {
  expect(required.defaultRegistry === lib.defaultRegistry).toBe(process.env.NODE_CONDITION === "true");
});
