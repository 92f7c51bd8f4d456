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

/**
 * Reports a registry's breakers to an OpenTelemetry meter, and returns the function that stops it.
 * `durations` adds a histogram by command, which costs every call an event.
 */
export function instrument(registry: Registry, meter: Meter, options: { durations?: boolean } = {}): () => void {
  const watch = (instrument: Observable, read: Series[2]) => {
    const callback: Callback = (result) => {
      for (const snapshot of Object.values(registry.snapshot().breakers)) {
        read(snapshot, (value, attributes) => result.observe(value, { breaker: snapshot.name, ...attributes }));
      }
    };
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
    registry.on("rejected", ({ breaker, reason, dryRun }) => rejections.add(1, { breaker, reason, dry_run: dryRun })),
  ];
  if (options.durations) {
    const durations = meter.createHistogram("breaker.call.duration", {
      description: "Whole calls, with their waits and retries",
      unit: "s",
      advice: { explicitBucketBoundaries: BUCKETS },
    });
    stops.push(
      registry.on("completed", ({ breaker, command, status, duration }) =>
        durations.record(duration / 1000, { breaker, status, ...(command && { command }) }),
      ),
    );
  }
  return () => {
    for (const stop of stops) stop();
  };
}
