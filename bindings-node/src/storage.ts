import { core, read } from "#platform";
import { Slot } from "./core.js";
import { isThenable } from "./hooks.js";
import type { Link } from "./link.js";
import type { Anything } from "./options.js";
import type { FailureStorage } from "./types.js";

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

const enum Job {
  None,
  Fail,
  Clear,
  Read,
}

/** Goes on at once with a plain value, so that a sync storage has had its say before a call is admitted. */
const after = (value: unknown, next: (value: Anything) => unknown): unknown =>
  isThenable(value) ? Promise.resolve(value).then(next) : next(value);

function millisecond(time: unknown): number {
  const whole = time === null ? NaN : Math.floor(Number(time));
  if (Number.isSafeInteger(whole) && whole >= 0) return whole;
  throw new TypeError(`a storage must give times in Unix milliseconds, not ${time}`);
}

/** @internal Does the core's jobs on a user's storage. The core gives out one at a time. */
export class StorageWorker {
  private working = false;

  constructor(
    private readonly link: Link,
    private readonly storage: FailureStorage,
  ) {}

  work(): void {
    if (this.working) return;
    this.working = true;
    while (this.next());
    this.working = false;
  }

  private next(): boolean {
    const { id, timeline } = this.link;
    core.storageJob(id, timeline.now(), timeline.unixNow());
    const job: Job = read(Slot.Step);
    if (job === Job.None) return false;
    const done = (found: unknown): void => this.reply(job, job === Job.Read ? (found as string) : "");
    const failed = (error: Anything): void => this.reply(job, `${error?.message ?? "the storage failed"}`, { error });
    try {
      const result = this.run(job, read(Slot.Value));
      if (isThenable(result)) Promise.resolve(result).then(done, failed);
      else done(result);
    } catch (error) {
      failed(error);
    }
    return true;
  }

  private run(job: Job, at: number): unknown {
    const { storage } = this;
    if (job !== Job.Read) return job === Job.Fail ? storage.fail(at) : storage.clear();
    return after(storage.allSince(at), (failures: Iterable<unknown>) =>
      after(
        storage.lastFailureTime(),
        (last) => `${[...failures].map(millisecond)},${last == null ? "" : millisecond(last)}`,
      ),
    );
  }

  private reply(job: Job, text: string, failure?: { error: unknown }): void {
    const { link } = this;
    core.storageReply(link.id, link.timeline.now(), link.timeline.unixNow(), job, failure ? 1 : 0, text);
    link.publish(link.leave(), { errorFor: () => failure });
    this.work();
  }
}
