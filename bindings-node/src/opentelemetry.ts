import type { Registry, RegistrySnapshot } from "./registry.js";
import type { Snapshot } from "./snapshot.js";
import type { State } from "./words.js";

type Attributes = Record<string, string | boolean>;
type Observe = (value: number, attributes?: Attributes) => void;
type Callback = (result: { observe: Observe }) => void;

interface Metadata {
  description: string;
  unit: string;
  advice?: { explicitBucketBoundaries: number[] };
}

interface Observable {
  addCallback(callback: Callback): void;
  removeCallback(callback: Callback): void;
}

/** The part of OpenTelemetry's `Meter` that is used here, so that the package need not depend on it. */
interface Meter {
  createObservableGauge(name: string, metadata: Metadata): Observable;
  createObservableCounter(name: string, metadata: Metadata): Observable;
  createCounter(name: string, metadata: Metadata): { add: Observe };
  createHistogram(name: string, metadata: Metadata): { record: Observe };
}

/** Gets a value, which is left out if it is null. */
type Note = (value: number | null, attributes?: Attributes) => void;
type Read<Source> = (source: Source, observe: Note) => void;
type Series = [name: string, description: string, read: Read<Snapshot>];

const STATES: State[] = ["closed", "open", "half_open"];

const GAUGES: Series[] = [
  [
    "state",
    "1 for the state that the circuit is in, 0 for the others",
    (snapshot, observe) => {
      for (const state of STATES) observe(Number(state === snapshot.state), { state });
    },
  ],
  ["in_flight", "Attempts that are running", (snapshot, observe) => observe(snapshot.inFlight)],
  ["queued", "Calls that wait for a slot or for the rate limit", (snapshot, observe) => observe(snapshot.queued)],
  [
    "opened_by",
    "1 for the rule that opened the circuit, while it is not closed",
    ({ rule }, observe) => rule && observe(1, { rule }),
  ],
  [
    "concurrency_limit",
    "The limit that adaptiveLimit has found",
    (snapshot, observe) => observe(snapshot.concurrencyLimit),
  ],
];

const seconds = (milliseconds: number | null): number | null => milliseconds && milliseconds / 1000;

/** What a breaker has learned. A sum of these would mean nothing, so the greatest is shown. */
const LEARNED: [name: string, description: string, unit: string, read: (snapshot: Snapshot) => number | null][] = [
  ["usual_failure_ratio", "The share of calls that fail on a good day", "", (snapshot) => snapshot.usualFailureRate],
  ["usual_duration", "How long a success takes on a good day", "s", (snapshot) => seconds(snapshot.usualDuration)],
  [
    "overdue_after",
    "The age at which an unanswered call is taken to hang",
    "s",
    (snapshot) => seconds(snapshot.overdueAfter),
  ],
];

const COUNTERS: Series[] = [
  [
    "calls",
    "Attempts that have ended",
    ({ successes, failures, ignored }, observe) => {
      observe(successes, { outcome: "success" });
      observe(failures, { outcome: "failure" });
      observe(ignored, { outcome: "ignored" });
    },
  ],
  ["timeouts", "Attempts that timed out, which are failures too", (snapshot, observe) => observe(snapshot.timeouts)],
  ["retries", "Attempts after a failure of their call", (snapshot, observe) => observe(snapshot.retries)],
  ["fallbacks", "Calls answered by a fallback", (snapshot, observe) => observe(snapshot.fallbacks)],
  ["hedges", "Attempts that started beside a running one", (snapshot, observe) => observe(snapshot.hedges)],
  [
    "injected_failures",
    "Attempts given an injected failure",
    (snapshot, observe) => observe(snapshot.injectedFailures),
  ],
  ["injected_delays", "Attempts given an injected delay", (snapshot, observe) => observe(snapshot.injectedDelays)],
];

const ofBreakers =
  (read: Read<Snapshot>): Read<RegistrySnapshot> =>
  ({ breakers }, observe) => {
    for (const snapshot of Object.values(breakers)) {
      read(snapshot, (value, attributes) => observe(value, { breaker: snapshot.name, ...attributes }));
    }
  };

const bulkheadLimits: Read<RegistrySnapshot> = ({ bulkheads }, observe) => {
  for (const [bulkhead, { concurrencyLimit }] of Object.entries(bulkheads)) observe(concurrencyLimit, { bulkhead });
};

/** The SDK's default buckets suit milliseconds. These are the ones that its conventions give for seconds. */
const BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10];

/** One call of `instrument`. */
interface Report {
  registry: Registry;
  durations: boolean;
}

const reportsByMeter = new WeakMap<Meter, Report[]>();

const add = (a: number, b: number): number => a + b;

/** The value of each series, by its attributes as JSON, over all the registries that share a meter. */
function collect(reports: Report[], read: Read<RegistrySnapshot>, merge = add): Map<string, number> {
  const values = new Map<string, number>();
  for (const registry of new Set(reports.map((report) => report.registry))) {
    read(registry.snapshot(), (value, attributes) => {
      const series = JSON.stringify(attributes);
      if (value !== null) values.set(series, merge(values.get(series) ?? 0, value));
    });
  }
  return values;
}

/** One series, which is 0 if any of the stores fails, or none if no registry has a store. A snapshot does not say. */
function storeUp(reports: Report[]): Map<string, number> {
  const values = reports.flatMap(({ registry }) => /^breaker_store_up (.)$/m.exec(registry.prometheus())?.[1] ?? []);
  return new Map(values.length ? [["{}", Number(!values.includes("0"))]] : []);
}

/**
 * Reports a registry's breakers to an OpenTelemetry meter, and returns the function that stops it.
 * `durations` adds a histogram by command, which costs every call an event.
 * Registries may share a meter, which then adds up their breakers of one name.
 */
export function instrument(registry: Registry, meter: Meter, options: { durations?: boolean } = {}): () => void {
  const reports = reportsByMeter.get(meter) ?? [];
  reportsByMeter.set(meter, reports);
  const own: Report = { registry, durations: Boolean(options.durations) };
  const watch = (instrument: Observable, values: () => Map<string, number>) => {
    // Each series is observed once, however many reports share the meter.
    const callback: Callback = (result) => {
      if (reports[0] === own) for (const [series, value] of values()) result.observe(value, JSON.parse(series));
    };
    instrument.addCallback(callback);
    return () => instrument.removeCallback(callback);
  };
  const gauge = (name: string, metadata: Metadata, read: Read<RegistrySnapshot>, merge?: typeof add) => {
    let latest = new Map<string, number>();
    return watch(meter.createObservableGauge(`breaker.${name}`, metadata), () => {
      // The SDK goes on exporting the last value of a series that is no longer observed.
      const zeros = [...latest.keys()].map((series) => [series, 0] as const);
      latest = collect(reports, read, merge);
      return new Map([...zeros, ...latest]);
    });
  };
  const counted = (description: string) => ({ description, unit: "" });
  const rejections = meter.createCounter("breaker.rejections", counted("Calls that were refused"));

  const stops = [
    ...GAUGES.map(([name, text, read]) => gauge(name, counted(text), ofBreakers(read))),
    ...LEARNED.map(([name, description, unit, read]) =>
      gauge(
        name,
        { description, unit },
        ofBreakers((snapshot, observe) => observe(read(snapshot))),
        Math.max,
      ),
    ),
    gauge("bulkhead_concurrency_limit", counted("The limit that a shared bulkhead has found"), bulkheadLimits),
    watch(meter.createObservableGauge("breaker.store_up", counted("1 while the fleet's store answers")), () =>
      storeUp(reports),
    ),
    ...COUNTERS.map(([name, text, read]) =>
      watch(meter.createObservableCounter(`breaker.${name}`, counted(text)), () => collect(reports, ofBreakers(read))),
    ),
    // Of the reports of one registry to one meter, only the first records an event.
    registry.on("rejected", ({ breaker, reason, dryRun }) => {
      if (reports.find((report) => report.registry === registry) !== own) return;
      rejections.add(1, { breaker, reason, dry_run: dryRun });
    }),
  ];
  if (own.durations) {
    const durations = meter.createHistogram("breaker.call.duration", {
      description: "Whole calls, with their waits and retries",
      unit: "s",
      advice: { explicitBucketBoundaries: BUCKETS },
    });
    stops.push(
      registry.on("completed", ({ breaker, command, status, duration }) => {
        if (reports.find((report) => report.registry === registry && report.durations) !== own) return;
        durations.record(duration / 1000, { breaker, status, ...(command && { command }) });
      }),
    );
  }
  reports.push(own);
  return () => {
    if (reports.includes(own)) reports.splice(reports.indexOf(own), 1);
    for (const stop of stops) stop();
  };
}
