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

/** The number of the attempt that raised each error. */
const attemptOf = new WeakMap();

function numbered(error, attempt = 1) {
  attemptOf.set(error, attempt);
  return error;
}

function refuseUnknown(fields) {
  const [unknown] = Object.keys(fields);
  if (unknown) throw new Error(`unknown field ${unknown}`);
}

/** The fields that a step may have beside the one that names it. */
const STEP_FIELDS = {
  failure: ["retry_after"],
  call: ["retry_after", "times"],
  rejected: ["retry_after", "times"],
  execute: ["attempts", "timeout", "retries", "retry_after", "fallback", "command"],
  finish: ["with", "attempt"],
  expect: ["status", "began", "ended", "reason", "error", "stopped"],
  listen: ["as", "then"],
  nested: ["remaining"],
};

class Replay {
  now = 0;
  permits = new Map();
  calls = new Map();
  heard = [];
  lines = [];

  constructor(lib, { name: _name, sync: _sync, options, steps, monitor, storage, custom_state, ...unknown }) {
    refuseUnknown(unknown);
    this.lib = lib;
    this.clock = new lib.ManualClock();
    this.stride = steps.some((step) => "execute" in step) ? 10 : Infinity;
    const hooks = { clock: this.clock, ignore: [Ignored], failIf: (value) => value === BAD_VALUE };
    if (monitor) hooks.monitor = this.monitor();
    if (storage) hooks.storage = this.storage();
    if (custom_state) hooks.state = this.customState(custom_state);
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
    failure: ({ failure, retry_after }) =>
      this.permits.get(failure).failure(numbered(new Error()), { retryAfter: retry_after }),
    ignore: ({ ignore }) => this.permits.get(ignore).ignore(),
    call: ({ call, retry_after, times = 1 }) => {
      for (let i = 0; i < times; i++) this.breaker.start()[call](numbered(new Error()), { retryAfter: retry_after });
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
    finish: (step) => this.calls.get(step.finish).finishers.at(step.attempt ? step.attempt - 1 : -1)(step.with),
    cancel: ({ cancel }) => this.calls.get(cancel).controller.abort(),
    expect: ({ expect: name, ...fields }) => {
      for (const [key, value] of Object.entries(fields)) expect(key, this.calls.get(name)[key], value);
    },
    listen: ({ listen, as, then }) => {
      if (then && then !== "reset") throw new Error(`unknown action ${then}`);
      let resets = then === "reset";
      const listener = ({ kind, command, error }) => {
        this.write(`${as ? `${as}:` : ""}${kind}${command ? ` command=${command}` : ""}`, error);
        if (!resets) return;
        resets = false;
        this.breaker.reset();
      };
      for (const kind of listen) this.breaker.on(kind, listener);
    },
    log: ({ log }) => expect("the log", this.lines.splice(0), log),
    record_fallback: () => this.breaker.recordFallback(numbered(new Error())),
    jump: ({ jump }) => {
      this.now += jump;
      this.clock.advance(jump);
    },
    nested: ({ nested, remaining }) => {
      const descend = ([timeout, ...inner]) =>
        this.breaker.executeSync((context) => (inner.length ? descend(inner) : context.remaining), { timeout });
      expect("the time remaining", String(descend(nested)), String(remaining ?? Infinity));
    },
  };

  write(line, error) {
    const { RejectedError, TimeoutError, FailedResultError } = this.lib;
    const made = { rejection: RejectedError, timeout: TimeoutError, bad_value: FailedResultError };
    const name = attemptOf.get(error) ?? Object.keys(made).find((key) => error instanceof made[key]);
    this.lines.push(error === undefined ? line : `${line} error=${name}`);
  }

  monitor() {
    return {
      logSuccess: () => this.write("log_success"),
      logFailure: () => this.write("log_failure"),
      logOpened: () => this.write("log_opened"),
      logClosed: () => this.write("log_closed"),
      logError: (error) => this.write("log_error", error),
    };
  }

  storage() {
    const memory = new this.lib.MemoryStorage();
    return {
      fail: (at) => this.write("storage_fail") ?? memory.fail(at),
      clear: () => this.write("storage_clear") ?? memory.clear(),
      allSince: (at) => memory.allSince(at),
      lastFailureTime: () => memory.lastFailureTime(),
    };
  }

  customState({ opens_after, reads_breaker, throws, ...unknown }) {
    refuseUnknown(unknown);
    let failures = 0;
    const methods = {
      isClosed: () => failures < opens_after,
      isOpened: () => failures >= opens_after,
      canPerformHealthCheck: () => false,
      getSummary: () => "custom",
      reset: () => {
        failures = 0;
        this.write("state_reset");
      },
      trackRequestStart: () => this.write("track_start"),
      trackRequestSuccess: () => this.write("track_success"),
      trackRequestFailure: (_, error) => {
        failures++;
        this.write("track_failure", error);
      },
      trackRequestIgnored: () => this.write("track_ignored"),
      trackRequestFallback: (error) => this.write("track_fallback", error),
    };
    const state = {};
    for (const [name, method] of Object.entries(methods)) {
      state[name] = (...args) => {
        const { breaker } = this;
        if (reads_breaker && breaker) this.lastRead = [breaker.state, breaker.snapshot(), breaker.summary()];
        if (name === camel(throws ?? "")) throw new Error(`${name} throws, as the scenario asks`);
        return method(...args);
      };
    }
    return state;
  }

  execute({ execute: name, attempts, timeout, retries, retry_after, fallback, command }) {
    const call = { status: "pending", began: [], stopped: [], finishers: [], controller: new AbortController() };
    this.calls.set(name, call);
    const act = (how, attempt) => {
      if (how === "nested") return this.breaker.execute(() => "value");
      if (how === "refused") {
        const mode = retry_after === undefined ? "force_open" : "enforce";
        const other = new this.lib.Breaker("other", { clock: this.clock, mode });
        other.trip(retry_after);
        other.start();
      }
      if (how === "late_failure") this.steps.jump({ jump: timeout });
      if (how === "success" || how === "bad_value") return how === "success" ? "value" : BAD_VALUE;
      const error = how === "ignore" ? new Ignored() : Object.assign(new Error(how), { retryAfter: retry_after });
      throw numbered(error, attempt);
    };
    const target = ({ signal }) => {
      // Attempts that never enter the target have no place in the script.
      const attempt = call.began.push(this.now);
      const how = attempts[Math.min(attempt, attempts.length) - 1];
      if (how !== "hang") return act(how, attempt);
      return new Promise((resolve, reject) => {
        call.finishers[attempt - 1] = resolve;
        signal.addEventListener("abort", () => {
          call.stopped = [...call.stopped, attempt].sort((a, b) => a - b);
          reject(signal.reason);
        });
      }).then((how) => act(how, attempt));
    };
    const runFallback = (error) => {
      this.write("run_fallback", error);
      if (fallback === "rethrows") throw error;
      return FALLBACK;
    };
    const options = { timeout, retries, command, signal: call.controller.signal };
    const result = fallback
      ? this.breaker.execute(target, { ...options, fallback: runFallback }).then(
          (value) => ({ status: value === FALLBACK ? "fallback" : "ok" }),
          (error) => ({ status: error.breakerInfo.status, error }),
        )
      : this.breaker.tryExecute(target, options);
    result.then(({ status, error }) => {
      const source = error instanceof this.lib.InjectedError ? "injected" : attemptOf.get(error);
      Object.assign(call, { status, ended: this.now, reason: error?.reason, error: source });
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
      const unknown = Object.keys(step).find((key) => key !== kind && !STEP_FIELDS[kind]?.includes(key));
      if (unknown) throw new Error(`unknown field ${unknown}`);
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
