import { isTable } from "./given.js";
import type { LogGuard } from "./log-guard.js";
import type { Anything } from "./types.js";

const CONSOLE_LEVELS = ["debug", "log", "info", "warn", "error"] as const;

type Log = (...args: Anything[]) => void;

/** An error from another realm, such as a frame or a `vm` context, is no instance of this one's `Error`. */
const isError = (value: unknown): value is Error =>
  value instanceof Error || Object.prototype.toString.call(value) === "[object Error]";

/** The first error among a line's arguments, or among the fields of the first, as in `{ err }`. */
function errorIn(args: unknown[]): Error | undefined {
  const [first] = args;
  const fields = isTable(first) ? Object.values(first) : [];
  return [...args, ...fields].find(isError);
}

/** A line that carries no error is none of the guard's business. */
function judge(guard: LogGuard, args: unknown[]): { log: boolean; suppressed: number } {
  const error = errorIn(args);
  return error ? guard.check(error) : { log: true, suppressed: 0 };
}

/**
 * A console that drops the lines whose error the guard holds back, and says afterwards how many there were.
 * `target` is left as it is, so the result may replace the global `console`.
 */
export function guardConsole(guard: LogGuard, target: Console = console): Console {
  const guarded: Console = Object.create(target);
  for (const level of CONSOLE_LEVELS) {
    const write = target[level].bind(target);
    guarded[level] = (...args: unknown[]) => {
      const { log, suppressed } = judge(guard, args);
      if (log) write(...args, ...(suppressed ? [`(${suppressed} more suppressed)`] : []));
    };
  }
  return guarded;
}

/**
 * For `pino({ hooks: pinoHooks(guard) })`. Drops the lines whose error the guard holds back,
 * and gives the next one a `suppressed` field.
 */
export function pinoHooks(guard: LogGuard): {
  logMethod(this: { child(bindings: { suppressed: number }): unknown }, args: unknown[], method: Log): void;
} {
  return {
    logMethod(args, method) {
      const { log, suppressed } = judge(guard, args);
      if (log) method.apply(suppressed ? this.child({ suppressed }) : this, args);
    },
  };
}
