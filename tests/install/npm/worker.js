import * as lib from "libbreaker";
import { probesNeeded, use } from "./use.js";

// workerd allows no timers or randomness while a module loads, which is where people make their breakers.
// It also ties each timer and signal to one request, while these serve many.
const breakers = {
  "/timeout": new lib.Breaker("timeout", { timeout: 50 }),
  "/queue": new lib.Breaker("queue", { maxConcurrent: 1, maxQueue: 10 }),
};

export default {
  async fetch(request, { API }) {
    const { pathname } = new URL(request.url);
    if (pathname === "/probes") return new Response(await probesNeeded(lib));
    const url = API + (pathname === "/timeout" ? "/hang" : "/slow/20");
    const { status } = await breakers[pathname].tryExecute(({ signal }) => fetch(url, { signal }));
    return new Response(status);
  },

  async test(_controller, { API, SELF, COMPAT }) {
    console.log(await use(lib, API));
    for (const path of Object.keys(breakers)) {
      const status = async () => (await SELF.fetch(`http://self${path}`)).text();
      console.log([await status(), ...(await Promise.all([status(), status(), status()]))].join(" "));
    }
    for (const service of [SELF, COMPAT]) console.log(await (await service.fetch("http://self/probes")).text());
  },
};
