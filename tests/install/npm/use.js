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
