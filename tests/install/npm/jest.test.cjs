require("./fake-timers.cjs")(require("libbreaker"), globalThis, jest);
