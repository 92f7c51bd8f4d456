// Serves the metrics of `registry.prometheus()` through a registry of prom-client.

import cluster from "node:cluster";
import promClient, { type Metric, type RegistryContentType, type Registry as TheirRegistry } from "prom-client";
import { __internal, defaultRegistry, Registry } from "../index.js";
import { COUNTS, primaryKeepsCounts, Sender } from "./metrics/cluster.js";
import { type Family, isCount, readPage } from "./metrics/page.js";

export { keepWorkerCounts } from "./metrics/cluster.js";

const { core } = __internal();

/** One for each registry, however many of prom-client's serve it, or the primary would hear of a call twice. */
const senders = new WeakMap<Registry, Sender>();

let warned = false;

/** What prom-client's cluster aggregator is to do with a family. */
function aggregatorOf(family: Family): string {
  if (isCount(family) && primaryKeepsCounts()) return COUNTS;
  if (cluster.isWorker && !primaryKeepsCounts() && !warned) {
    warned = true;
    process.emitWarning("libbreaker's counters will fall when a worker ends; call keepWorkerCounts() in the primary");
  }
  return core.acrossWorkers(family.name);
}

/**
 * The families of a breaker that has been called. They are there from the start, because the aggregator leaves out
 * the totals of a family that no living worker has.
 */
function usualFamilies(): Family[] {
  const example = new Registry();
  example.get("example", { histogram: true }).executeSync(() => {});
  return [...readPage(example.prometheus()).values()];
}

/**
 * Adds the metrics of `registry`'s breakers, present and future, to `target`, which is by default prom-client's global
 * registry. Gives the function that removes them.
 */
export function registerMetrics(
  registry: Registry = defaultRegistry,
  target: TheirRegistry<RegistryContentType> = promClient.register,
): () => void {
  if (!(registry instanceof Registry)) throw new TypeError("registerMetrics takes a Registry of libbreaker first");
  if (!target?.getMetricsAsArray) throw new TypeError("registerMetrics takes a Registry of prom-client second");
  const usual = usualFamilies();
  const taken = usual.find(({ name }) => target.getSingleMetric(name));
  if (taken) throw new Error(`prom-client's registry already has ${taken.name}; it can serve only one of libbreaker's`);

  const sender = primaryKeepsCounts() ? (senders.get(registry) ?? new Sender(registry)) : undefined;
  if (sender) senders.set(registry, sender);
  // prom-client has no public way to read them.
  let stopSending = sender?.start(() => Reflect.get(target, "_defaultLabels"));
  const metrics = new Map<string, unknown>();
  let page: Map<string, Family> | undefined;
  let stopped = false;

  /** prom-client asks for all families in one go, and they share one reading. */
  function read(): Map<string, Family> {
    const text = registry.prometheus();
    // It reaches the primary before the answer to the aggregator does.
    sender?.send(text);
    page = readPage(text);
    queueMicrotask(() => {
      page = undefined;
    });
    return page;
  }

  function add({ name, help, type }: Family): void {
    if (metrics.has(name) || target.getSingleMetric(name)) return;
    const now = (): Family => (page ?? read()).get(name) ?? { name, help, type, values: [] };
    const metric = {
      name,
      help,
      type,
      get: async () => ({ ...now(), aggregator: aggregatorOf(now()) }),
      // For OpenMetrics, prom-client takes `_total` off the metric's own name.
      getForPromString: async (): Promise<Family> => ({ ...now(), name: metric.name }),
      // A breaker's totals only ever rise.
      reset() {},
    };
    metrics.set(name, metric);
    target.registerMetric(metric as unknown as Metric);
  }

  const registered = (): string[] =>
    [...metrics].flatMap(([name, metric]) => (target.getSingleMetric(name) === metric ? name : []));

  function stop(): void {
    stopped = true;
    for (const name of registered()) target.removeSingleMetric(name);
    if (target.getMetricsAsArray === listWithNewFamilies) target.getMetricsAsArray = list;
    stopSending?.();
    stopSending = undefined;
  }

  // prom-client has no collector for metrics that come and go, but each scrape begins with this method.
  const list = target.getMetricsAsArray;
  function listWithNewFamilies(): ReturnType<typeof list> {
    // None is left after `target.clear()`.
    if (!stopped && registered().length === 0) stop();
    if (!stopped) read().forEach(add);
    return list.call(target);
  }

  usual.forEach(add);
  read().forEach(add);
  target.getMetricsAsArray = listWithNewFamilies;
  return stop;
}
