import assert from "node:assert/strict";
import { test } from "node:test";
import * as grpc from "libbreaker/grpc";
import * as http from "libbreaker/http";

test("the HTTP rules", () => {
  assert.deepEqual([200, 404, 408, 429, 500, 599, 600, 66_036].filter(http.isFailure), [408, 429, 500, 599]);
  assert.deepEqual(
    ["get", "PUT", "POST", "PATCH"].filter((method) => http.mayRetry(method)),
    ["get", "PUT"],
  );
  assert.equal(http.mayRetry("POST", { hasIdempotencyKey: true }), true);
  assert.equal(http.mayRetry("PUT", { canResendBody: false }), false);
  const headers = ["120", "0", "Sun, 06 Nov 1994 08:49:37 GMT", "soon", "", null, undefined];
  assert.deepEqual(headers.map(http.retryAfter), [120_000, 0, 0, null, null, null, null]);
  assert.ok(http.retryAfter(new Date(Date.now() + 3_600_000).toUTCString()) > 3_000_000);
  const urls = ["https://me:secret@API.test:443/a?b", new URL("http://api.test:81/a"), "/relative"];
  assert.deepEqual(urls.map(http.breakerName), ["https://api.test", "http://api.test:81", "no-origin"]);
});

test("the gRPC rules", () => {
  assert.deepEqual([0, 1, 5, 14, 99].map(grpc.outcome), ["success", "ignored", "success", "failure", "failure"]);
  assert.deepEqual(
    [4, 8, 14].filter((code) => grpc.mayRetry(code)),
    [14],
  );
  const calls = [{ pushback: "5" }, { pushback: null }, { pushback: "-1" }, { pushback: "" }, { canResend: false }];
  assert.deepEqual(
    calls.map((call) => grpc.mayRetry(14, call)),
    [true, true, false, false, false],
  );
  assert.deepEqual(["250", "-1", undefined].map(grpc.retryAfter), [250, null, null]);
  assert.equal(grpc.breakerName("/shop.Prices/Get"), "shop.Prices");
});

test("an argument of a wrong type is refused by name", () => {
  for (const [call, message] of [
    [() => http.isFailure("503"), "status must be a whole number from 0, not of type string"],
    [() => http.isFailure(Number.NaN), "status must be a whole number from 0, not NaN"],
    [() => http.mayRetry(), "method must be a string, not undefined"],
    [() => http.mayRetry("POST", true), /options must be an object with hasIdempotencyKey or canResendBody/],
    [() => http.mayRetry("PUT", { canResend: false }), /unknown option "canResend"/],
    [() => http.mayRetry("POST", { hasIdempotencyKey: "7" }), /hasIdempotencyKey must be true or false/],
    [() => http.retryAfter(120), "header must be a string, not 120"],
    [() => http.breakerName({}), /url must be a string/],
    [() => grpc.outcome(-1), /code must be a whole number/],
    [() => grpc.mayRetry(14, { pushback: ["5"] }), /pushback must be a string/],
    [() => grpc.retryAfter(5), /pushback must be a string/],
    [() => grpc.breakerName(null), /method must be a string/],
  ]) {
    assert.throws(call, { name: "TypeError", message });
  }
});
