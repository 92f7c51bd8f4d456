import type { Registry } from "./registry.js";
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

type Series = [name: string, description: string, read: (snapshot: Snapshot, observe: Observe) => void];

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
  ["retries", "Attempts after the first", (snapshot, observe) => observe(snapshot.retries)],
  ["fallbacks", "Calls answered by a fallback", (snapshot, observe) => observe(snapshot.fallbacks)],
];

/** The SDK's default buckets suit milliseconds. These are the ones that its conventions give for seconds. */
const BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10];

/** One call of `instrument`. */
interface Report {
  registry: Registry;
  durations: boolean;
}

const reportsByMeter = new WeakMap<Meter, Report[]>();

/** Observes each series once, however many reports share the meter. */
function observer(reports: Report[], own: Report, read: Series[2]): Callback {
  return (result) => {
    if (reports[0] !== own) return;
    const sums = new Map<string, number>();
    for (const registry of new Set(reports.map((report) => report.registry))) {
      for (const snapshot of Object.values(registry.snapshot().breakers)) {
        read(snapshot, (value, attributes) => {
          const series = JSON.stringify({ breaker: snapshot.name, ...attributes });
          sums.set(series, (sums.get(series) ?? 0) + value);
        });
      }
    }
    for (const [series, sum] of sums) result.observe(sum, JSON.parse(series));
  };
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
  const watch = (instrument: Observable, read: Series[2]) => {
    const callback = observer(reports, own, read);
    instrument.addCallback(callback);
    return () => instrument.removeCallback(callback);
  };
  const counted = (description: string) => ({ description, unit: "" });
  const rejections = meter.createCounter("breaker.rejections", counted("Calls that were refused"));

  const stops = [
    ...GAUGES.map(([name, text, read]) => watch(meter.createObservableGauge(`breaker.${name}`, counted(text)), read)),
    ...COUNTERS.map(([name, text, read]) =>
      watch(meter.createObservableCounter(`breaker.${name}`, counted(text)), read),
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
