import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

export const httpCases = JSON.parse(readFileSync(new URL("../../tests/http-cases.json", import.meta.url)));

export const camelCase = (key) => key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

/** Compares a case with what `observe` made of it. */
export function expectHttpCase(httpCase, server, { answers, stats, breakers }) {
  const expected = httpCase.requests.map(({ status, text, error }) => (error ? { error } : { status, text }));
  assert.deepEqual(answers, expected);
  assert.deepEqual(Object.keys(breakers), [server]);
  if ("seen" in httpCase) assert.equal(stats.requests, httpCase.seen);
  assert.equal(stats.hangs_closed, httpCase.hangs_closed ?? 0);
  const snapshot = breakers[server];
  for (const [key, value] of Object.entries(httpCase.snapshot)) assert.equal(snapshot[camelCase(key)], value, key);
  if (httpCase.open_for) {
    const [least, most] = httpCase.open_for;
    assert.ok(least <= snapshot.retryAfter && snapshot.retryAfter <= most, `open for ${snapshot.retryAfter} ms`);
  }
}
