import { core } from "#platform";
import { Call, type Target } from "./call.js";
import { Control, NONE, Parse, Plan, Reading, STATES } from "./core.js";
import { run, runSync } from "./drive.js";
import type { EventKind, Listener } from "./events.js";
import { parse } from "./given.js";
import { isFunction } from "./hooks.js";
import { Link, withError } from "./link.js";
import { Listeners } from "./listeners.js";
import type { Anything, BreakerOptions, CallOptions, Duration, TryOptions } from "./options.js";
import { type Permit, start } from "./permit.js";
import { readTerms } from "./terms.js";
import type { ArgsOf, Context, Executor, MethodName, Result, Snapshot, State, ValueOf } from "./types.js";

/** As `NoInfer`, which would not let a fallback leave out the last arguments. */
type Given<Args> = [Args][Args extends unknown ? 0 : never];

/** A circuit breaker for one dependency. `D` is the value of its default fallback. */
export class Breaker<D = never> implements Executor<D> {
  readonly #link: Link;

  constructor(name: string, options?: BreakerOptions<D>);
  /** @internal */
  constructor(name: string, options: undefined, link: Link);
  constructor(name: string, options?: BreakerOptions<D>, link?: Link) {
    this.#link = link instanceof Link ? link : new Link(name, options).open();
  }

  get name(): string {
    return this.#link.name;
  }

  get state(): State {
    this.#link.consult(false);
    return STATES[this.#link.control(Control.State)] as State;
  }

  /** Runs `target`, and gives its value, its own error or the fallback's value. */
  execute<T, F = D>(target: (context: Context) => T, options?: CallOptions<F>): Promise<Awaited<T> | Awaited<F>> {
    return promised(this.#link, target, options, 0);
  }

  /** `execute` for a target that returns no promise. It never waits: not for a slot, nor between attempts. */
  executeSync<T, F = D>(target: (context: Context) => T, options?: CallOptions<F>): T | F {
    return runSync(newCall(this.#link, target, options, Plan.Impatient), "execute") as T | F;
  }

  /** Runs `target`, and gives a result in place of an error. No fallback is used. */
  tryExecute<T>(target: (context: Context) => T, options?: TryOptions): Promise<Result<Awaited<T>>> {
    return promised(this.#link, target, options, Plan.Returning);
  }

  tryExecuteSync<T>(target: (context: Context) => T, options?: TryOptions): Result<T> {
    return runSync(newCall(this.#link, target, options, Plan.Returning | Plan.Impatient), "tryExecute") as Result<T>;
  }

  /** Executes `object[name](...args)`. */
  executeMethod<O extends object, Name extends MethodName<O>, F = D>(
    object: O,
    name: Name,
    args?: ArgsOf<O[Name]>,
    options?: CallOptions<F>,
  ): Promise<ValueOf<O[Name]> | Awaited<F>> {
    const method = object?.[name];
    if (!isFunction(method)) return Promise.reject(new TypeError(`the object has no method ${String(name)}`));
    if (args != null && !Array.isArray(args)) return Promise.reject(new TypeError("args must be an array"));
    return promised(this.#link, () => method.apply(object, args ?? []), options, 0);
  }

  /** A function that executes `target` with its own `this` and arguments. A fallback gets them after the error. */
  wrap<This, Args extends unknown[], T, F = D>(
    target: (this: This, ...args: Args) => T,
    options?: CallOptions<F, Given<Args>>,
  ): (this: This, ...args: Args) => Promise<Awaited<T> | Awaited<F>> {
    checkTarget(target);
    const link = this.#link;
    const terms = options == null ? undefined : readTerms(options);
    function wrapped(this: This, ...args: Args): Promise<Anything> {
      return run(new Call(link, () => target.apply(this, args), terms, 0, args));
    }
    return Object.defineProperties(wrapped, { name: { value: target.name }, length: { value: target.length } });
  }

  /** Admits a call that you run and settle yourself, or throws a `RejectedError`. It never waits. */
  start(): Permit {
    return start(this.#link);
  }

  /** Counts a fallback that you used yourself. */
  recordFallback(error?: unknown): void {
    const link = this.#link;
    link.state?.fallback(error);
    link.control(Control.RecordFallback, NONE, withError(error));
    link.swallowed(error);
  }

  snapshot(): Snapshot {
    return JSON.parse(this.#read(Reading.Snapshot));
  }

  /** The state and the figures behind it, in one line. */
  summary(): string {
    return this.#link.state?.summary() ?? this.#read(Reading.Summary);
  }

  /** Merges `options` with those given before, and applies them at once or, if any is wrong, not at all. */
  configure(options: Omit<BreakerOptions, "clock" | "state" | "storage">): void {
    this.#link.configure(options);
  }

  /** Closes the circuit and empties the window. */
  reset(): void {
    const link = this.#link;
    link.state?.reset();
    link.control(Control.Reset);
    link.store();
  }

  /** Opens the circuit for `duration`, or else for `openFor`. */
  trip(duration?: Duration | null): void {
    this.#link.control(Control.Trip, duration == null ? NONE : parse(Parse.Duration, "duration", duration));
  }

  /** Gives a function that unsubscribes. A listener's error becomes a warning, and changes no call. */
  on<Kind extends EventKind>(kind: Kind, listener: Listener<Kind>): () => void {
    const link = this.#link;
    link.listeners ??= new Listeners();
    return link.listeners.add(kind, listener, () => link.listen());
  }

  #read(what: Reading): string {
    const link = this.#link;
    const now = link.consult(false);
    const text = core.reportOn(link.enter(now), now, what);
    link.publish(link.leave());
    return text;
  }
}

function checkTarget(target: unknown): void {
  if (!isFunction(target)) throw new TypeError("the target must be a function");
}

function newCall(link: Link, target: Target, options: CallOptions | undefined, form: number): Call {
  checkTarget(target);
  return new Call(link, target, options == null ? undefined : readTerms(options), form);
}

function promised(link: Link, target: Target, options: CallOptions | undefined, form: number): Promise<Anything> {
  try {
    return run(newCall(link, target, options, form));
  } catch (error) {
    return Promise.reject(error);
  }
}
