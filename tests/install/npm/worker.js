import * as lib from "libbreaker";
import { use } from "./use.js";

// workerd allows no timers or randomness while a module loads, which is where people make their breakers.
const breaker = new lib.Breaker("at module scope", { timeout: "1min" });

export default {
  async test(_controller, { API }) {
    console.log(await breaker.execute(() => use(lib, API)));
  },
};
