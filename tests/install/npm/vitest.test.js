import * as lib from "libbreaker";
import * as vitest from "vitest";
import fakeTimers from "./fake-timers.cjs";
import sandbox from "./sandbox.cjs";

vitest.describe("fake timers", () => fakeTimers(lib, vitest, vitest.vi));
vitest.describe("sandbox", () => sandbox(lib, vitest));
