// Uses breakers at the very end of the stack, and checks that each overflow cost one call and nothing more.
// It imports nothing, so that browsers can run it too.

const SLOTS = 3;
/** Firefox throws an `InternalError`. Naming the classes here saves a call where there is no stack for one. */
const OVERFLOWS = { RangeError: true, InternalError: true };
const boom = () => {
  throw new Error("boom");
};

/**
 * Runs out of stack, and on the way back calls `action` at each height that `wanted` picks, counted in frames.
 * Each word of `padding` moves the end of the stack to another place within a frame.
 */
export function nearTheEnd(action, padding, wanted) {
  let [height, unexpected] = [0, undefined];
  const descend = () => {
    try {
      descend();
    } catch {
      // This is the end of the stack.
    }
    try {
      if (wanted[height++]) action();
    } catch (error) {
      if (!OVERFLOWS[error.name]) unexpected = error;
    }
  };
  descend(...Array(padding));
  if (unexpected) throw unexpected;
}

/** The heights to try. They reach past the most that the library reserves. */
const HEIGHTS = Array.from({ length: 1200 }, (_, index) => index + 1);

async function settle() {
  for (let turn = 0; turn < 100; turn++) await null;
}

/** A custom state that opens at each third failure, and knows which of its tokens are out. */
function countingState() {
  const out = new Set();
  const end = (token) => out.delete(token);
  let [tokens, failures] = [0, 0];
  return {
    out,
    isClosed: () => failures < 3,
    isOpened: () => failures >= 3,
    canPerformHealthCheck: () => false,
    getSummary: () => "counting",
    reset: () => (failures = 0),
    trackRequestStart: () => out.add(++tokens) && tokens,
    trackRequestSuccess: end,
    trackRequestFailure: (token) => end(token) && failures++,
    trackRequestFallback() {},
  };
}

const LIMITS = { maxConcurrent: SLOTS, maxQueue: 2 };
const asynchronous = (storage) => new Proxy(storage, { get: (_, name) => async (at) => storage[name](at) });

/** Each gives a breaker's options. */
export const SETUPS = {
  "the lane": () => ({}),
  "the lane with limits and a histogram": () => ({ ...LIMITS, timeout: "1min", histogram: true }),
  "a bulkhead, a timeout and retries": () => ({ ...LIMITS, timeout: "1min", retries: 1, retryDelay: 0 }),
  "a hedge that is never due": () => ({ ...LIMITS, timeout: "1min", hedgeAfter: "1s" }),
  "a monitor and a fallback": () => ({ ...LIMITS, monitor: { logFailure() {}, logError() {} }, fallback: 0 }),
  "a custom state": () => ({ ...LIMITS, state: countingState() }),
  "a storage": (lib) => ({ ...LIMITS, failureCount: 3, storage: new lib.MemoryStorage() }),
  "an async storage": (lib) => ({ ...LIMITS, failureCount: 3, storage: asynchronous(new lib.MemoryStorage()) }),
};

/** Each uses a breaker once. `keep` takes the promises and permits that the caller is then responsible for. */
export const USES = {
  "a sync success": ({ breaker }) => breaker.tryExecuteSync(() => 1, { command: "deep" }),
  "a sync failure and a reset": ({ breaker }) => [breaker.tryExecuteSync(boom), breaker.reset()],
  "a plain sync call": ({ breaker }) => breaker.tryExecuteSync(() => 1),
  "an async success": ({ breaker, keep }) => keep(() => breaker.tryExecute(async () => 1)),
  "an async failure": ({ breaker, keep }) => keep(() => breaker.tryExecute(boom)),
  "a permit": ({ breaker, permits }) => {
    try {
      // A permit whose settling could not even begin is still its holder's to settle.
      permits[permits.length] = breaker.start();
    } catch (error) {
      if (error.reason) return;
      throw error;
    }
    permits[permits.length - 1][permits.length % 2 ? "failure" : "success"]();
  },
  "a trip and a reading": ({ breaker }) => [breaker.trip(), breaker.snapshot(), breaker.summary(), breaker.reset()],
  "new breakers and options": ({ lib, breaker }) => [
    new lib.Breaker("new", { probes: 2, closeAfter: 3 }),
    breaker.configure({ minCalls: 30, probes: 4 }),
  ],
};

function expect(what, actual, expected) {
  const [got, wanted] = [actual, expected].map((value) => JSON.stringify(value));
  if (got !== wanted) throw new Error(`${what} is ${got}, not ${wanted}`);
}

/** Rejects unless a breaker with this setup is whole after overflows in this use. Gives how many there were. */
export async function survive(lib, setup, use) {
  const options = SETUPS[setup](lib);
  const breaker = new lib.Breaker("deep", { clock: new lib.ManualClock(), consecutiveFailures: 1, ...options });
  const [changes, permits, promises] = [[], [], []];
  for (const kind of ["opened", "closed"]) breaker.on(kind, () => changes.push(kind));
  const heardKinds = setup.startsWith("the lane") ? [] : ["started", "failure", "rejected"];
  for (const kind of options.histogram ? ["success"] : heardKinds) breaker.on(kind, () => {});

  let overflows = 0;
  const keep = (call) => {
    promises[promises.length] = call();
  };
  const action = () => {
    try {
      USES[use]({ lib, breaker, permits, keep });
    } catch (error) {
      if (!OVERFLOWS[error.name]) throw error;
      overflows++;
    }
  };
  const check = async () => {
    for (const permit of permits.splice(0)) permit.ignore();
    for (const { reason } of await Promise.allSettled(promises.splice(0))) {
      if (reason && !OVERFLOWS[reason.name]) throw reason;
      if (reason) overflows++;
    }
    await settle();
    const { inFlight, queued } = breaker.snapshot();
    expect("what is in flight and queued", [inFlight, queued], [0, 0]);
    expect("the number of the state's tokens that are out", options.state?.out.size ?? 0, 0);
    breaker.reset();
    await settle();
    const heard = changes.splice(0).join(" ");
    expect("what is left of the events without each pair", heard.replace(/opened closed ?/g, ""), "");
  };

  // Many overflows in a row, at first in code that is not yet compiled.
  for (let padding = 0; padding < 8; padding++) {
    nearTheEnd(action, padding, HEIGHTS);
    await check();
  }
  // One overflow at a time, with no later call to clean up after it.
  for (const height of HEIGHTS.filter((height) => height < 40 || height % 37 === 0)) {
    nearTheEnd(action, height % 8, { [height]: true });
    await check();
  }

  expect("a new breaker's probes", new lib.Breaker("after").snapshot().options.probes, 1);
  for (const permit of Array.from({ length: SLOTS }, () => breaker.start())) permit.success();
  for (let i = 0; i < 3; i++) await breaker.tryExecute(boom);
  await settle();
  expect("the events of an outage", changes, ["opened"]);
  if (options.storage) expect("a stored failure", await options.storage.lastFailureTime(), 0);
  return overflows;
}
