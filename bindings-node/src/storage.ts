import { isThenable } from "./hooks.js";
import { StorageMethod } from "./records.js";
import type { Anything, FailureStorage } from "./types.js";

const KEPT = 100_000;

/** The simplest storage. It keeps at least as many of the latest failures as `failureCount` can be. */
export class MemoryStorage implements FailureStorage {
  #failures: number[] = [];
  #last: number | null = null;

  fail(at: number): void {
    if (this.#failures.push(at) === 2 * KEPT) this.#failures.splice(0, KEPT);
    this.#last = Math.max(at, this.#last ?? at);
  }

  clear(): void {
    this.#failures = [];
    this.#last = null;
  }

  allSince(at: number): number[] {
    return this.#failures.filter((failure) => failure >= at);
  }

  lastFailureTime(): number | null {
    return this.#last;
  }
}

/** @internal How a job on a storage ended. */
export interface Reply {
  /** After a read: the failures, and then the latest of all if `hasLast`. */
  times?: number[];
  hasLast?: boolean;
  /** Present if the job failed. */
  message?: string;
  error?: unknown;
}

/** Goes on at once with a plain value, so that a sync storage has had its say before a call is admitted. */
const after = (value: unknown, next: (value: Anything) => unknown): unknown =>
  isThenable(value) ? Promise.resolve(value).then(next) : next(value);

function millisecond(time: unknown): number {
  const whole = time === null ? NaN : Math.floor(Number(time));
  if (Number.isSafeInteger(whole) && whole >= 0) return whole;
  throw new TypeError(`a storage must give times in Unix milliseconds, not ${time}`);
}

function found(failures: Iterable<unknown>, last: unknown): Reply {
  const hasLast = last != null;
  return { times: [...failures, ...(hasLast ? [last] : [])].map(millisecond), hasLast };
}

const failed = (error: Anything): Reply => ({ error, message: String(error?.message || "the storage failed") });

/** @internal Gives a promise only if the storage does, and never one that rejects. */
export function doJob(storage: FailureStorage, method: StorageMethod, at: number): Reply | Promise<Reply> {
  try {
    const reply =
      method === StorageMethod.Read
        ? after(storage.allSince(at), (failures) => after(storage.lastFailureTime(), (last) => found(failures, last)))
        : after(method === StorageMethod.Fail ? storage.fail(at) : storage.clear(), () => ({}));
    return reply instanceof Promise ? reply.catch(failed) : (reply as Reply);
  } catch (error) {
    return failed(error);
  }
}
