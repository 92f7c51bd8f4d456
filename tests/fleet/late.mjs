// Makes a breaker after `ready()`, and prints how many of 50 calls it rejects.
import { Registry } from "libbreaker";

const registry = Registry.load(process.env.CONFIG);
if (!(await registry.ready())) process.exit(1);
const breaker = registry.get("api");
const results = await Promise.all(Array.from({ length: 50 }, () => breaker.tryExecute(() => {})));
console.log(String(results.filter(({ status }) => status === "rejected").length));
