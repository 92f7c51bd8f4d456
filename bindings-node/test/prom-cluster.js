// A worker of the clusters in prom-client.test.js. It runs the commands that its primary sends.
import { defaultRegistry } from "libbreaker";
import { registerMetrics } from "libbreaker/prom-client";
import { AggregatorRegistry, Registry, register } from "prom-client";

new AggregatorRegistry();
register.setDefaultLabels({ app: "shop" });
const remove = registerMetrics();
// A second registry of prom-client must not make the calls count twice.
registerMetrics(defaultRegistry, new Registry());

const breaker = () => defaultRegistry.get("db", { histogram: true, maxConcurrent: 10 });
const commands = {
  call(times) {
    for (let call = 0; call < times; call++) breaker().executeSync(() => {});
  },
  trip: () => breaker().trip("1h"),
  clear: () => defaultRegistry.clear(),
  callAndExit(times) {
    commands.call(times);
    process.exit();
  },
  callManyAndExit(times) {
    for (let n = 0; n < times; n++) defaultRegistry.get(`many ${n}`, { histogram: true }).executeSync(() => {});
    process.exit();
  },
  disconnectAndRemove() {
    commands.call(1);
    process.disconnect();
    remove();
    process.exit();
  },
};

process.on("message", ({ command, times }) => {
  if (!command) return;
  commands[command](times);
  process.send("done");
});
process.send("done");
