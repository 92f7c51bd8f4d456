import { nodeClients } from "#node-clients";
import { completeEngine, core, warn } from "#platform";
import { Attempt, unwatch, watch } from "./attempt.js";
import type { Breaker } from "./breaker.js";
import { Input } from "./bridge.js";
import { className } from "./error-type.js";
import { madeBy } from "./errors.js";
import { followWebBody, isStream, stalled, Waiter } from "./fetch-body.js";
import { abortWithCaller } from "./fetch-signal.js";
import { isTable, split } from "./given.js";
import { ignore } from "./overflow.js";
import { privateRegistry } from "./registry-handle.js";
import { ADAPTER, REPEATS, RULES } from "./rules.js";
import { systemTimeline } from "./timeline.js";

// Apart from the rest, so that a page which never calls it does not load that part of the engine.
export const __completeEngine = (): void => completeEngine();

/** What the modules in entries/ need beyond the public API. It may change in any release. */
export const __internal = () => ({
  ADAPTER,
  core,
  repeats: (breaker: Breaker): boolean => breaker[REPEATS],
  RULES,
  /** What a call's rules may report. */
  Report: {
    Ignored: Input.Ignored,
    Refused: Input.Refused,
    TimedOut: Input.TimedOut,
    BodyFailed: Input.BodyFailed,
    BodyTimedOut: Input.BodyTimedOut,
  } as const,
  Attempt,
  abortWithCaller,
  className,
  followWebBody,
  ignore,
  isStream,
  isTable,
  madeBy,
  nodeClients,
  privateRegistry,
  split,
  stalled,
  systemTimeline,
  unwatch,
  Waiter,
  warn,
  watch,
});
