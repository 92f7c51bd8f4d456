import lib = require("libbreaker");

// @ts-expect-error: the options are known
const _misspelt: lib.BreakerOptions = { openFro: "1s" };

import("./use.js").then(async ({ use }) => console.log(await use(lib, process.argv[2])));
