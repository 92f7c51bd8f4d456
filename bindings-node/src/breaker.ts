import { core } from "#platform";
import { Input, Parse, Plan } from "./bridge.js";
import { Call, type Target } from "./call.js";
import { type CheckedOptions, checkOptions } from "./call-options.js";
import { NONE } from "./core.js";
import { about, naming } from "./errors.js";
import type { EventKind, Listener } from "./events.js";
import type { ArgsOf, Executor, MethodName, ValueOf } from "./executor.js";
import { parse } from "./given.js";
import { Handle } from "./handle.js";
import { isFunction } from "./hooks.js";
import { Listeners } from "./listeners.js";
import type { BreakerOptions, CallOptions, TryOptions } from "./options.js";
import { type Permit, start } from "./permit.js";
import { REPEATS } from "./rules.js";
import { run, runSync } from "./run.js";
import type { Duration } from "./settings.js";
import type { Snapshot } from "./snapshot.js";
import { generate, type Kind, kindOf, promiseOfItems } from "./stream.js";
import { open, perform, Task } from "./task.js";
import type { Anything, Context, Result } from "./types.js";
import { checkWoken } from "./waiting.js";
import { STATES, type State } from "./words.js";

/** As `NoInfer`, which would not let a fallback leave out the last arguments. */
type Given<Args> = [Args][Args extends unknown ? 0 : never];

/** What a stream gives when its fallback is `F`. */
type ItemOf<F> = F extends AsyncIterable<infer T> | Iterable<infer T> ? T : never;

/** The generator that stands in for `G`. A target that gives `any` or `never` is not taken for a generator. */
type Streamed<G, F> = 0 extends 1 & G
  ? unknown
  : [G] extends [never]
    ? unknown
    : G extends AsyncGenerator<infer T, infer Return, infer Next>
      ? AsyncGenerator<T | ItemOf<Awaited<F>>, Return | (F extends unknown ? undefined : never), Next>
      : G extends Generator<infer T, infer Return, infer Next>
        ? Generator<T | ItemOf<F>, Return | (F extends unknown ? undefined : never), Next>
        : unknown;

/**
 * Keeps an overload to the targets whose `G` is a generator. A constraint on `G`, or `never` here, would change
 * what is inferred for the inline functions that go on to the next overload.
 */
type IfGenerator<G> = unknown extends G
  ? unknown
  : [G] extends [Record<"next" | "throw", unknown>]
    ? unknown
    : { generator: never };

/** A circuit breaker for one dependency. `D` is the value of its default fallback. */
export class Breaker<D = never> implements Executor<D> {
  readonly #handle: Handle;

  constructor(name: string, options?: BreakerOptions<D>);
  /** @internal */
  constructor(name: string, options: undefined, handle: Handle);
  constructor(name: string, options?: BreakerOptions<D>, handle?: Handle) {
    this.#handle = handle instanceof Handle ? handle : open(new Handle(name, options));
  }

  get name(): string {
    return this.#handle.name;
  }

  get state(): State {
    const handle = this.#handle;
    perform(handle, Input.Read);
    return STATES[core.state(handle.id, handle.timeline.now())] as State;
  }

  /** @internal */
  get [REPEATS](): boolean {
    return core.repeats(this.#handle.id);
  }

  /** Protects a generator function as `wrap` does. */
  execute<G, F = D>(
    target: ((context: Context) => G) & IfGenerator<G>,
    options?: CallOptions<F>,
  ): Promise<Awaited<G> | Awaited<F>> & Streamed<G, F>;
  /** Runs `target`, and gives its value, its own error or the fallback's value. */
  execute<T, F = D>(target: (context: Context) => T, options?: CallOptions<F>): Promise<Awaited<T> | Awaited<F>>;
  execute(target: Target, options?: CallOptions<unknown>): unknown {
    return promised(this.#handle, target, options, 0);
  }

  /** `execute` for a target that returns no promise. It never waits: not for a slot, nor between attempts. */
  executeSync<T, F = D>(target: (context: Context) => T, options?: CallOptions<F>): T | F {
    return executeSync(this.#handle, target, options, Plan.Impatient);
  }

  /** Runs `target`, and gives a result in place of an error. No fallback is used. */
  tryExecute<T>(target: (context: Context) => T, options?: TryOptions): Promise<Result<Awaited<T>>> {
    return promised(this.#handle, target, options, Plan.Returning);
  }

  tryExecuteSync<T>(target: (context: Context) => T, options?: TryOptions): Result<T> {
    return executeSync(this.#handle, target, options, Plan.Returning | Plan.Impatient);
  }

  /** Protects a generator method as `wrap` does. */
  executeMethod<O extends object, Name extends MethodName<O>, F = D>(
    object: O,
    name: Name & IfGenerator<ValueOf<O[Name]>>,
    args?: ArgsOf<O[Name]>,
    options?: CallOptions<F>,
  ): Promise<ValueOf<O[Name]> | Awaited<F>> & Streamed<ValueOf<O[Name]>, F>;
  /** Executes `object[name](...args)`. */
  executeMethod<O extends object, Name extends MethodName<O>, F = D>(
    object: O,
    name: Name,
    args?: ArgsOf<O[Name]>,
    options?: CallOptions<F>,
  ): Promise<ValueOf<O[Name]> | Awaited<F>>;
  executeMethod(object: Anything, name: PropertyKey, args?: unknown, options?: CallOptions<unknown>): unknown {
    const method = object?.[name];
    if (!isFunction(method)) return Promise.reject(new TypeError(`the object has no method ${String(name)}`));
    if (args != null && !Array.isArray(args)) return Promise.reject(new TypeError("args must be an array"));
    return promised(this.#handle, () => method.apply(object, args ?? []), options, 0, kindOf(method));
  }

  /**
   * Protects a generator function as `stream` does. What it gives can be iterated with or without an `await`.
   * A plain function that returns a generator is not seen to be one, so give that to `stream`.
   */
  wrap<This, Args extends unknown[], G, F = D>(
    target: ((this: This, ...args: Args) => G) & IfGenerator<G>,
    options?: CallOptions<F, Given<Args>>,
  ): (this: This, ...args: Args) => Promise<Awaited<G> | Awaited<F>> & Streamed<G, F>;
  /** A function that executes `target` with its own `this` and arguments. A fallback gets them after the error. */
  wrap<This, Args extends unknown[], T, F = D>(
    target: (this: This, ...args: Args) => T,
    options?: CallOptions<F, Given<Args>>,
  ): (this: This, ...args: Args) => Promise<Awaited<T> | Awaited<F>>;
  wrap(target: Anything, options?: CallOptions<unknown, Anything>): unknown {
    const handle = this.#handle;
    const checked = check(handle, target, options);
    const kind = kindOf(target);
    function wrapped(this: unknown, ...args: unknown[]): unknown {
      const bound = (): unknown => target.apply(this, args);
      return kind ? promiseOfItems(kind, handle, bound, checked, args) : run(new Call(handle, bound, checked, 0, args));
    }
    // With the tag, a second breaker that wraps this one's function also sees a generator.
    for (const key of kind ? ["name", "length", Symbol.toStringTag] : ["name", "length"]) {
      Object.defineProperty(wrapped, key, { value: target[key] });
    }
    return wrapped;
  }

  /**
   * Protects the async iterable that `target` gives, from the first iteration to the end.
   * The timeout, retries and the fallback, which is iterated, apply until the first item.
   */
  stream<T, F = D>(
    target: (context: Context) => AsyncIterable<T> | PromiseLike<AsyncIterable<T>>,
    options?: CallOptions<F>,
  ): AsyncGenerator<T | ItemOf<Awaited<F>>> {
    return generate(Symbol.asyncIterator, this.#handle, target, check(this.#handle, target, options));
  }

  /** Admits a call that you run and settle yourself, or throws a `RejectedError`. It never waits. */
  start(): Permit {
    return start(this.#handle);
  }

  /** Counts a fallback that you used yourself. */
  recordFallback(error?: unknown): void {
    const task = new Task(this.#handle);
    task.reported = error;
    task.drive(Input.RecordFallback);
  }

  snapshot(): Snapshot {
    const handle = this.#handle;
    perform(handle, Input.Read);
    const json = core.snapshot(handle.id, handle.timeline.now());
    checkWoken();
    return JSON.parse(json);
  }

  /** The state and the figures behind it, in one line. If its fleet is open, also who opened that. */
  summary(): string {
    const handle = this.#handle;
    return perform(handle, Input.Summarize).summary ?? core.summary(handle.id, handle.timeline.now());
  }

  /** Merges `options` with those given before, and applies them at once or, if any is wrong, not at all. */
  configure(options: Omit<BreakerOptions, "clock" | "state" | "storage">): void {
    naming(this.name, () => this.#handle.configure(options));
    perform(this.#handle, Input.Deliver);
  }

  /** Closes the circuit and empties the window. In any mode, this reaches its fleet. */
  reset(): void {
    perform(this.#handle, Input.Reset);
  }

  /** Opens the circuit for `duration`, or else for `openFor`. In any mode, this reaches its fleet. */
  trip(duration?: Duration | null): void {
    const period = duration == null ? NONE : naming(this.name, () => parse(Parse.Duration, "duration", duration));
    perform(this.#handle, Input.Trip, period);
  }

  /** Gives a function that unsubscribes. A listener's error becomes a warning, and changes no call. */
  on<Kind extends EventKind>(kind: Kind, listener: Listener<Kind>): () => void {
    const handle = this.#handle;
    handle.listeners ??= new Listeners();
    return handle.listeners.add(kind, listener, () => handle.update());
  }
}

function check(handle: Handle, target: unknown, options?: CallOptions<unknown, Anything>): CheckedOptions | undefined {
  if (!isFunction(target)) throw new TypeError("the target must be a function");
  try {
    return options == null ? undefined : checkOptions(options);
  } catch (error) {
    throw about(handle.name, error);
  }
}

/** Whether a call has gone well is not known until its items have ended, which is too late for a result. */
function checkForm(form: number, kind: Kind): Kind {
  if (form & Plan.Returning) throw new TypeError("a generator has no result; use stream or wrap for it");
  return kind;
}

function executeSync(handle: Handle, target: Target, options: CallOptions | undefined, form: number): Anything {
  const checked = check(handle, target, options);
  const kind = kindOf(target);
  if (kind) return generate(checkForm(form, kind), handle, target, checked);
  return runSync(new Call(handle, target, checked, form));
}

function promised(
  handle: Handle,
  target: Target,
  options: CallOptions | undefined,
  form: number,
  kind = kindOf(target),
): Promise<Anything> {
  try {
    const checked = check(handle, target, options);
    if (kind) return promiseOfItems(checkForm(form, kind), handle, target, checked);
    return run(new Call(handle, target, checked, form));
  } catch (error) {
    return Promise.reject(error);
  }
}
