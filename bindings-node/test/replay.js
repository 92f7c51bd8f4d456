// Replays the cases of tests/scenarios through the public API. It imports nothing, so that browsers can run it too.

const camel = (key) => key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

function expect(what, actual, expected) {
  const [got, wanted] = [actual, expected].map((value) => JSON.stringify(value));
  if (got !== wanted) throw new Error(`${what} is ${got}, not ${wanted}`);
}

function thrownBy(action) {
  try {
    action();
  } catch (error) {
    return error;
  }
}

/** Lets every call go as far as it can. None needs a turn of the event loop for that, only microtasks. */
async function settle() {
  for (let turn = 0; turn < 100; turn++) await null;
}

class Ignored extends Error {}
const BAD_VALUE = Symbol("bad value");
const FALLBACK = Symbol("fallback");

class Replay {
  now = 0;
  permits = new Map();
  calls = new Map();
  heard = [];

  constructor(lib, { options, steps }) {
    this.lib = lib;
    this.clock = new lib.ManualClock();
    this.stride = steps.some((step) => "execute" in step) ? 10 : Infinity;
    const hooks = { clock: this.clock, ignore: [Ignored], failIf: (value) => value === BAD_VALUE };
    this.breaker = new lib.Breaker("scenario", { ...options, ...hooks });
    for (const kind of ["opened", "half_opened", "closed"]) this.breaker.on(kind, () => this.heard.push(kind));
  }

  steps = {
    at: async ({ at }) => {
      while (this.now < at) {
        const stride = Math.min(this.stride, at - this.now);
        this.now += stride;
        this.clock.advance(stride);
        await settle();
      }
    },
    start: ({ start }) => this.permits.set(start, this.breaker.start()),
    success: ({ success }) => this.permits.get(success).success(),
    failure: ({ failure, retry_after }) => this.permits.get(failure).failure(undefined, { retryAfter: retry_after }),
    ignore: ({ ignore }) => this.permits.get(ignore).ignore(),
    call: ({ call, retry_after, times = 1 }) => {
      for (let i = 0; i < times; i++) this.breaker.start()[call](undefined, { retryAfter: retry_after });
    },
    rejected: ({ rejected, retry_after, times = 1 }) => {
      for (let i = 0; i < times; i++) {
        const error = thrownBy(() => this.breaker.start());
        expect("the reason", error?.reason, rejected);
        expect("being a CircuitOpenError", error instanceof this.lib.CircuitOpenError, rejected === "open");
        if (retry_after !== undefined) expect("retryAfter", error.retryAfter, retry_after);
      }
    },
    state: ({ state }) => expect("the state", this.breaker.state, state),
    events: ({ events }) => expect("the list of events", this.heard.splice(0), events),
    snapshot: ({ snapshot }) => {
      const actual = this.breaker.snapshot();
      for (const [key, value] of Object.entries(snapshot)) expect(key, actual[camel(key)], value);
    },
    configure: ({ configure }) => this.breaker.configure(configure),
    reset: () => this.breaker.reset(),
    trip: ({ trip }) => this.breaker.trip(trip),
    execute: (step) => this.execute(step),
    finish: (step) => this.calls.get(step.finish).finish(step.with),
    cancel: ({ cancel }) => this.calls.get(cancel).controller.abort(),
    expect: ({ expect: name, ...fields }) => {
      for (const [key, value] of Object.entries(fields)) expect(key, this.calls.get(name)[key], value);
    },
  };

  execute({ execute: name, attempts, timeout, retry_after, fallback }) {
    const call = { status: "pending", began: [], controller: new AbortController() };
    this.calls.set(name, call);
    const errors = [];
    const act = (how) => {
      if (how === "success" || how === "bad_value") return how === "success" ? "value" : BAD_VALUE;
      const error = how === "ignore" ? new Ignored() : Object.assign(new Error(how), { retryAfter: retry_after });
      errors[call.began.length] = error;
      throw error;
    };
    const target = ({ signal, attempt }) => {
      call.began.push(this.now);
      const how = attempts[Math.min(attempt, attempts.length) - 1];
      if (how !== "hang") return act(how);
      return new Promise((resolve, reject) => {
        call.finish = resolve;
        signal.addEventListener("abort", () => reject(signal.reason));
      }).then(act);
    };
    const options = { timeout, signal: call.controller.signal };
    const result = fallback
      ? this.breaker.execute(target, { ...options, fallback: FALLBACK }).then(
          (value) => ({ status: value === FALLBACK ? "fallback" : "ok" }),
          (error) => ({ status: error.breakerInfo.status, error }),
        )
      : this.breaker.tryExecute(target, options);
    result.then(({ status, error }) => {
      Object.assign(call, { status, ended: this.now, reason: error?.reason, error: errors.indexOf(error) });
    });
  }
}

/** Rejects, naming the step, if `scenario` does not hold. */
export async function replay(lib, scenario) {
  const run = new Replay(lib, scenario);
  for (const step of scenario.steps) {
    try {
      const kind = Object.keys(step).find((key) => Object.hasOwn(run.steps, key));
      if (!kind) throw new Error("unknown step");
      await run.steps[kind](step);
      await settle();
    } catch (cause) {
      throw new Error(`${scenario.name}: ${JSON.stringify(step)}: ${cause.message}`, { cause });
    }
  }
}

/** Throws unless a case of invalid-options.json is refused as it should be. */
export function refuse(lib, { options, mentions }) {
  const plain = (text) => text.toLowerCase().replace(/[_-]/g, "");
  const error = thrownBy(() => new lib.Breaker("invalid", options));
  expect(`refusing ${JSON.stringify(options)}`, error instanceof lib.ConfigError, true);
  for (const text of mentions)
    expect(`"${text}" in "${error.message}"`, plain(error.message).includes(plain(text)), true);
}
