// A call whose target gives items. Up to the first it is a call like any other, and it is settled when they end.

import { Attempt } from "./attempt.js";
import { Input, Plan } from "./bridge.js";
import { Call, type Target } from "./call.js";
import type { CheckedOptions } from "./call-options.js";
import type { Handle } from "./handle.js";
import { isThenable } from "./hooks.js";
import { finalizer } from "./memory.js";
import { ignore } from "./overflow.js";
import { within } from "./probes.js";
import { InstructionKind } from "./records.js";
import { raise, run, runSync } from "./run.js";
import { INTERRUPTED } from "./timeline.js";
import type { Anything, Context } from "./types.js";

/** The key under which a stream has its iterator. */
export type Kind = typeof Symbol.iterator | typeof Symbol.asyncIterator;

const METHODS = ["next", "return", "throw"] as const;
type Method = (typeof METHODS)[number];
type Source = { [Key in Method]?: (value?: unknown) => Anything };

/** A generator that is dropped runs no `finally`. */
const dropped = finalizer<Stream>((stream) => stream.leave());

class Stream extends Call {
  override readonly leavable = true;
  /** The target's iterator, until it has been told to close. */
  private source: Source | undefined;
  /** The first step, until the consumer has it. */
  private first: [step: unknown] | undefined;
  private streaming = false;
  /** What the consumer has thrown in. It says nothing about the dependency if it comes back. */
  private thrown: [error: unknown] | undefined;
  /** The monitor is to hear of the error, once the fallback's items have answered for it. */
  private logsError = false;
  /** The consumer is waiting for a step. */
  private awaited = true;
  /** It has left during that wait. */
  private left = false;

  constructor(
    private readonly kind: Kind,
    handle: Handle,
    target: Target,
    options?: CheckedOptions,
    args?: unknown[],
  ) {
    const form = kind === Symbol.iterator ? Plan.Impatient : 0;
    super(handle, (context) => this.open(target(context), context), options, form, args);
  }

  /** Gives the first step of what the target gave. */
  private open(given: Anything, context: Context): unknown {
    if (!given?.[this.kind]) {
      if (isThenable(given)) return given.then((value) => this.open(value, context));
      return this.context === context && this.misused("the target must give an async iterable");
    }
    const source = given[this.kind]();
    // Even one that comes too late is started, or closing it would not reach what it holds.
    const first = source.next();
    if (this.context === context) this.source = source;
    else close(source);
    return first;
  }

  override returned(first: unknown): void {
    if (!this.task) this.drive(Input.Resume);
    this.drive(Input.FirstItem);
    if (this.done) return;
    Attempt.removeLimit(this.context as Attempt);
    this.next = InstructionKind.Idle;
    this.first = [first];
    this.streaming = true;
  }

  override abortAttempt(reason: unknown, attempt: number): void {
    const { source } = this;
    this.source = undefined;
    super.abortAttempt(reason, attempt);
    close(source);
  }

  protected override fallBack(logError: boolean): unknown {
    this.logsError = logError;
    return super.fallBack(false);
  }

  /** The target's items, or else the fallback's. The call is left if `life` is collected. */
  items(fallback: Anything, life: object): Anything {
    if (!this.streaming) {
      const items = fallback ?? [];
      if (items[this.kind] || items[Symbol.iterator]) return items;
      throw new TypeError("the fallback of a stream must be iterable", { cause: this.error });
    }
    dropped?.register(life, this, life);
    const source = this.source as Source;
    const iterator: Source = {};
    for (const method of METHODS) {
      const step = (value: unknown): unknown => this.step(source, method, value);
      iterator[method] = this.kind === Symbol.iterator ? step : (value) => this.cancellably(step, value);
    }
    return { [this.kind]: () => iterator };
  }

  private step(source: Source, method: Method, value: unknown): unknown {
    const { first, done } = this;
    this.first = undefined;
    if (method === "return") this.source = undefined;
    else if (done) throw this.error;
    if (first) return first[0];
    if (method === "throw") this.thrown = [value];
    if (!done && source[method]) return within(this.task?.probe, () => source[method]?.(value));
    return method === "throw" ? raise(value) : { done: true, value };
  }

  private cancellably(step: (value: unknown) => unknown, value: unknown): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.interrupt = reject;
      this.awaited = true;
      Promise.resolve(step(value)).then((result) => {
        this.awaited = false;
        resolve(result);
      }, reject);
    });
  }

  /** Ends a wait that the consumer has left. A generator's `return` and `throw` would only queue behind it. */
  stopWaiting(): void {
    if (this.done || !this.awaited) return;
    if (this.task?.busy) {
      queueMicrotask(() => this.stopWaiting());
      return;
    }
    this.left = true;
    this.interrupt?.(INTERRUPTED);
    this.drive(Input.Cancel);
  }

  /** The items have ended, with this value. */
  end(value: unknown): unknown {
    this.context = undefined;
    this.drive(Input.Succeeded);
    return this.streaming ? value : undefined;
  }

  /** Throws what the consumer gets for this error. */
  broke(error: unknown): unknown {
    this.logsError = false;
    if (this.left) return undefined;
    if (!this.streaming || this.thrown?.includes(error)) throw error;
    this.threw(error);
    return this.deliver(raise);
  }

  /** The consumer has gone, whether or not the items had ended. */
  leave(life?: object): void {
    if (life) dropped?.unregister(life);
    this.drive(Input.Cancel);
    if (this.logsError) this.logError();
  }
}

/** Nobody is left to hear how it goes. */
function close(source: Source | undefined): void {
  new Promise((resolve) => resolve(source?.return?.())).catch(ignore);
}

type Parts = ConstructorParameters<typeof Stream>;

function leavableItems(parts: Parts): AsyncGenerator<unknown, unknown> {
  let stream: Stream | undefined;
  const generator = asyncItems(() => (stream = new Stream(...parts)));
  for (const method of ["return", "throw"] as const) {
    const queue = generator[method];
    generator[method] = (value) => {
      stream?.stopWaiting();
      return queue.call(generator, value);
    };
  }
  return generator;
}

async function* asyncItems(begin: () => Stream): AsyncGenerator<unknown, unknown> {
  const [stream, life] = [begin(), {}];
  try {
    return stream.end(yield* stream.items(await run(stream), life));
  } catch (error) {
    return stream.broke(error);
  } finally {
    stream.leave(life);
  }
}

function* syncItems(parts: Parts): Generator<unknown, unknown> {
  const [stream, life] = [new Stream(...parts), {}];
  try {
    return stream.end(yield* stream.items(runSync(stream), life));
  } catch (error) {
    return stream.broke(error);
  } finally {
    stream.leave(life);
  }
}

/** A generator that begins its call when it is first iterated. */
export const generate = (...parts: Parts): Anything =>
  (parts[0] === Symbol.iterator ? syncItems : leavableItems)(parts);

/** A promise of such a generator, which can also be used as the generator itself. */
export function promiseOfItems(...parts: Parts): Anything {
  const generator = generate(...parts);
  const promise: Anything = Promise.resolve(generator);
  for (const key of [...METHODS, parts[0]]) promise[key] = generator[key].bind(generator);
  return promise;
}

/** The kind of a generator function, also if it is bound, wrapped or of another realm. */
export function kindOf(target: Anything): Kind | undefined {
  const tag = target?.[Symbol.toStringTag];
  if (tag === "GeneratorFunction") return Symbol.iterator;
  return tag === "AsyncGeneratorFunction" ? Symbol.asyncIterator : undefined;
}
