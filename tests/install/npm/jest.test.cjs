const lib = require("libbreaker");

describe("fake timers", () => require("./fake-timers.cjs")(lib, globalThis, jest));
describe("sandbox", () => require("./sandbox.cjs")(lib, globalThis));

test.each(process.env.SUBPATHS.split(","))("%s can be required", (path) => {
  expect(Object.keys(require(path))).not.toEqual([]);
});
