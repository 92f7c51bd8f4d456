// prom-client adds up the workers that are alive, so its counters fall when one ends.
// Here each worker sends the rises of its counters to the primary, which keeps the totals.

import cluster, { type Worker } from "node:cluster";
import promClient from "prom-client";
import { __internal, type Registry } from "../../index.js";
import type { Anything } from "../../types.js";
import { type Family, isCount, readPage, type Sample, seriesOf } from "./page.js";

const { nodeClients } = __internal();

/** The type of our messages, and the name of the aggregator that answers with their totals. @internal */
export const COUNTS = "libbreaker:counts";

/** Holds the id of the primary that keeps the totals, for its workers to inherit. */
const KEEPER = "LIBBREAKER_COUNTS_KEEPER";

/** Milliseconds between two messages, at least. */
const INTERVAL = 1000;
/** A large registry is read less often, so that reading takes one part in this many of the time. */
const REST = 50;

type Rise = [family: string, sample: Sample];

/** @internal */
export const primaryKeepsCounts = (): boolean => cluster.isWorker && process.env[KEEPER] === `${process.ppid}`;

/** Makes the cluster's counters outlast its workers. Call it in the primary, before the first `cluster.fork()`. */
export function keepWorkerCounts(): void {
  if (process.env[KEEPER] === `${process.pid}`) return;
  if (cluster.isWorker || Object.keys(cluster.workers ?? {}).length > 0) {
    throw new Error("keepWorkerCounts must be called in the primary, before it forks a worker");
  }
  process.env[KEEPER] = `${process.pid}`;
  cluster.on("fork", tolerateScrapeAfterDeath);
  const totals = new Map<string, Map<string, Sample>>();
  cluster.on("message", (_, message) => {
    if (message?.type !== COUNTS) return;
    for (const [name, rise] of message.rises as Rise[]) {
      const [family, series] = [totals.get(name) ?? new Map<string, Sample>(), seriesOf(rise)];
      totals.set(name, family.set(series, { ...rise, value: rise.value + (family.get(series)?.value ?? 0) }));
    }
  });
  // prom-client exports its aggregators, but has no type for them.
  const { aggregators } = promClient as unknown as { aggregators: Record<string, (all: [Family]) => Family> };
  aggregators[COUNTS] = ([family]) => ({ ...family, values: [...(totals.get(family.name)?.values() ?? [])] });
}

/** prom-client asks with no callback, so a worker that has just been killed would end the primary with an EPIPE. */
function tolerateScrapeAfterDeath(worker: Worker): void {
  const send: Anything = worker.send.bind(worker);
  worker.send = (message: Anything, ...rest: unknown[]) =>
    message?.type === "prom-client:getMetricsReq" ? send(message, () => {}) : send(message, ...rest);
}

/** Tells the primary what one registry has counted. @internal */
export class Sender {
  /** What has been sent of each breaker. One that is evicted may come back with its counts, so none is forgotten. */
  readonly #sent = new Map<string, Map<string, number>>();
  readonly #registry: Registry;
  #defaultLabels = (): object => ({});
  #users = 0;
  #timer: NodeJS.Timeout | undefined;
  #lastText = "";

  constructor(registry: Registry) {
    this.#registry = registry;
  }

  /** Sends from time to time until the function that it gives is called. The first user gives the labels. */
  start(defaultLabels: () => object): () => void {
    if (this.#users++ === 0) {
      this.#defaultLabels = defaultLabels;
      this.#timer = setTimeout(this.#repeat, INTERVAL).unref();
      process.on("exit", this.#sendLast);
    }
    return () => {
      this.#sendLast();
      if (--this.#users > 0) return;
      clearTimeout(this.#timer);
      process.off("exit", this.#sendLast);
    };
  }

  /** What does not fit the channel's buffer is left for the event loop, which may never run again. */
  readonly #sendLast = (): void => {
    const text = this.#registry.prometheus();
    // Node has no public way to wait for a message to be written.
    const channel = nodeClients?.internal(process, "kChannelHandle");
    channel?.setBlocking?.(true);
    this.send(text);
    channel?.setBlocking?.(false);
  };

  readonly #repeat = (): void => {
    const before = performance.now();
    this.send(this.#registry.prometheus());
    this.#timer = setTimeout(this.#repeat, Math.max(INTERVAL, REST * (performance.now() - before))).unref();
  };

  send(text: string): void {
    if (text === this.#lastText || !process.connected) return;
    this.#lastText = text;
    const rises = this.#rises([...readPage(text).values()].filter(isCount));
    // With a callback, a channel that has just closed raises no error event.
    if (rises.length > 0) process.send?.({ type: COUNTS, rises }, () => {});
  }

  #rises(families: Family[]): Rise[] {
    const counts = families.flatMap(({ name, values }) =>
      values.map((sample) => ({
        name,
        sample,
        breaker: sample.labels.breaker as string,
        key: name + seriesOf(sample),
      })),
    );
    // A count that has fallen is that of a new breaker with an old name.
    for (const { sample, breaker, key } of counts) {
      if (sample.value < (this.#sent.get(breaker)?.get(key) ?? 0)) this.#sent.delete(breaker);
    }
    const defaults = this.#defaultLabels();
    return counts.flatMap(({ name, sample, breaker, key }): Rise[] => {
      const sent = this.#sent.get(breaker) ?? new Map<string, number>();
      const before = sent.get(key);
      if (before === sample.value) return [];
      this.#sent.set(breaker, sent.set(key, sample.value));
      const labels = { ...sample.labels, ...defaults, ...sample.labels };
      return [[name, { ...sample, labels, value: sample.value - (before ?? 0) }]];
    });
  }
}
