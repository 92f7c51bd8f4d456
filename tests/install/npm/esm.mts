import { MeterProvider } from "@opentelemetry/sdk-metrics";
import * as lib from "libbreaker";
import pino from "pino";
import { use } from "./use.js";

const guardedFetch: typeof fetch = lib.wrapFetch({ key: (request) => request.method });
const length: number = await new lib.Breaker("typed").execute(async () => guardedFetch.length, { fallback: 0 });
// @ts-expect-error: the value's type is known
const _text: string = await new lib.Breaker("typed").execute(() => length);

pino({ hooks: lib.pinoHooks(new lib.LogGuard()) });
lib.instrument(new lib.Registry(), new MeterProvider().getMeter("typed"));

console.log(await use(lib, process.argv[2]));
