// What a user's compiler must infer, and refuse. This is only compiled.
import { Client, credentials } from "@grpc/grpc-js";
import axios, { type AxiosInstance } from "axios";
import { Breaker, circuitFor, type Executor, InjectedError, Registry, TimeoutError } from "libbreaker";
import { guardAxios } from "libbreaker/axios";
import * as grpc from "libbreaker/grpc";
import { mayRetry, retryAfter } from "libbreaker/http";
import { breakerInterceptor } from "libbreaker/undici";
import { Agent } from "undici";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Expected>(): <Actual>(
  actual: Actual,
  ...same: Same<Actual, Expected> extends true ? [] : [never]
) => void;

const breaker = new Breaker("types", { failureRate: "50%", timeout: 2000, ignore: [RangeError] });
declare const exit: () => never;
const count = async (): Promise<number> => 1;

is<number>()(await breaker.execute(count));
is<number | null>()(await breaker.execute(count, { fallback: null }));
is<number | string>()(await breaker.execute(count, { fallback: async (error) => String(error) }));
is<number | null>()(await circuitFor("defaulted", { fallback: null }).execute(count));
is<number>()(breaker.executeSync(({ attempt }) => attempt));
is<string>()(await breaker.executeMethod({ greet: (name: string) => name }, "greet", ["you"]));

const result = await breaker.tryExecute(count);
if (result.ok) is<number>()(result.value);

const pad = breaker.wrap((text: string, width: number) => text.padEnd(width), { fallback: (_error, text) => text });
is<string>()(await pad("a", 2));

async function* lengths(text: string) {
  yield text.length;
}
for await (const item of breaker.wrap(lengths)("a")) is<number>()(item);
for await (const item of await breaker.wrap(lengths)("a")) is<number>()(item);
for await (const item of breaker.wrap(lengths, { fallback: (_error, text) => [text] })("a"))
  is<number | string>()(item);
for await (const item of breaker.stream(async () => lengths("a"), { fallback: null })) is<number>()(item);
const inline = breaker.wrap(async function* (text: string) {
  yield text;
});
for await (const item of inline("a")) is<string>()(item);
const attempts = breaker.execute(async function* ({ attempt }) {
  yield attempt;
});
for await (const item of attempts) is<number>()(item);
for await (const item of breaker.executeMethod({ lengths }, "lengths", ["a"])) is<number>()(item);
const rows = breaker.wrap(
  function* () {
    yield 1;
  },
  { fallback: ["cached"] },
);
for (const item of rows()) is<number | string>()(item);

// The overloads for generators must not change what is inferred for other targets.
export const literal: Promise<"a"> = breaker.execute(() => "a");
export const pair: Promise<[boolean, string]> = breaker.execute(async ({ signal }) => [signal.aborted, "a"]);
export const tagged: (id: number) => Promise<{ kind: "a" }> = breaker.wrap(async (_id: number) => ({ kind: "a" }));
export async function generic<T>(target: () => T): Promise<void> {
  const values: Awaited<T>[] = [await breaker.execute(target), await breaker.wrap(target)()];
  is<Awaited<T>[]>()(values);
}
export const narrowed: Pick<Breaker, "execute" | "executeMethod"> = {} as Executor;

export const promising: (text: string) => Promise<AsyncGenerator<number>> = breaker.wrap(lengths);
is<Promise<ReturnType<typeof JSON.parse>>>()(breaker.wrap(JSON.parse)("1"));
is<Promise<number>>()(breaker.wrap(exit, { fallback: 1 })());
is<string>()(await breaker.wrap(<T>(value: T) => value)("a" as string));
// @ts-expect-error: it is no async iterable
breaker.stream(count);

is<string>()(new TimeoutError("late").code);
is<string | null>()(new TimeoutError("late").breaker);

new Registry({ defaults: { openFor: "30s" } }).on("completed", (event) => is<number>()(event.targetDuration));
new Registry({
  breakers: { db: { preset: "adaptive", retryFactor: 1.5, commands: { write: { retries: 0 } } } },
  bulkheads: { pool: { adaptiveLimit: true } },
});
is<number | null>()(new Registry().snapshot().bulkheads.pool.concurrencyLimit);
is<number>()(await breaker.execute(count, { retries: 2 }));
is<string>()(new InjectedError("rehearsed").code);
breaker.on("hedge", (event) => is<number>()(event.attempt));
breaker.on("injected", (event) => is<boolean>()(event.fails));
breaker.on("opened", (event) => is<number | null>()(event.usualFailureRate));
export const executor: Executor = breaker;

is<number | null>()(retryAfter(new Headers().get("retry-after")));
is<AxiosInstance>()(guardAxios(axios.create(), { key: ({ url }) => `${url}`, fallback: () => ({ data: [] }) }));
new Agent().compose(breakerInterceptor({ key: ({ path }) => path, fallback: () => Response.json([]) }));
const interceptors = [grpc.breakerInterceptor({ timeout: "1s", key: (method) => method })];
new Client("prices:443", credentials.createSsl(), { interceptors });
// @ts-expect-error: gRPC is not hedged
grpc.breakerInterceptor({ hedgeAfter: "1s" });
// @ts-expect-error: the answer has no data
guardAxios(axios, { fallback: () => [] });
// @ts-expect-error: a misspelt key
mayRetry("PUT", { canResend: false });

// @ts-expect-error: an unknown option
new Breaker("types", { failureRat: 0.5 });
// @ts-expect-error: an unknown event
breaker.on("open", () => {});
// @ts-expect-error: the wrapped function's arguments are kept
pad(2);
// @ts-expect-error: the method's arguments are checked
breaker.executeMethod({ greet: (name: string) => name }, "greet", [1]);
