import * as lib from "libbreaker";
import * as vitest from "vitest";
import defineTests from "./fake-timers.cjs";

defineTests(lib, vitest, vitest.vi);
