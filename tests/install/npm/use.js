/** What every consumer does with the package: calls an API until its circuit opens, and says what it saw. */
export async function use({ CircuitOpenError, wrapFetch }, api) {
  const guardedFetch = wrapFetch({
    consecutiveFailures: 3,
    openFor: "1min",
    retries: 1,
    retryDelay: 1,
    timeout: "1min",
  });
  const seen = [];
  for (const request of [`${api}/status/200`, new Request(`${api}/status/503`)]) {
    seen.push(await (await guardedFetch(request)).text());
  }
  const signal = AbortSignal.timeout(20);
  seen.push(await guardedFetch(`${api}/hang`, { signal }).catch((error) => error === signal.reason && error.name));
  seen.push(await guardedFetch(`${api}/status/200`).catch((error) => error instanceof CircuitOpenError && "open"));
  return seen.join(", ");
}

/** How many probes close a circuit whose target calls it again after an `await`, in each of two outages. */
export async function probesNeeded({ Breaker, ManualClock }) {
  const clock = new ManualClock();
  const breaker = new Breaker("nested", { clock });
  const inner = breaker.wrap(() => {});
  const needed = [0, 0];
  for (const outage of needed.keys()) {
    breaker.trip("1s");
    clock.advance("1s");
    for (; needed[outage] < 10 && breaker.state !== "closed"; needed[outage]++) {
      const probe = breaker.tryExecute(() => Promise.resolve().then(inner));
      if (breaker.tryExecuteSync(() => {}).ok && needed[outage] === 0) throw new Error("a call beside a probe got in");
      await probe;
    }
  }
  return needed.join(" ");
}
