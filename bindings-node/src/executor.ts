import type { CallOptions, TryOptions } from "./options.js";
import type { Context, Result } from "./types.js";

type MethodName<O> = { [Key in keyof O]: O[Key] extends (...args: never[]) => unknown ? Key : never }[keyof O];
type ArgsOf<M> = M extends (...args: infer Args) => unknown ? Args : never;
type ValueOf<M> = M extends (...args: never[]) => infer T ? Awaited<T> : never;

export type { ArgsOf, MethodName, ValueOf };

/** The ways to run a call. Depend on this to be able to pass a fake in tests. `D` is the default fallback's value. */
export interface Executor<D = never> {
  execute<T, F = D>(target: (context: Context) => T, options?: CallOptions<F>): Promise<Awaited<T> | Awaited<F>>;
  executeSync<T, F = D>(target: (context: Context) => T, options?: CallOptions<F>): T | F;
  tryExecute<T>(target: (context: Context) => T, options?: TryOptions): Promise<Result<Awaited<T>>>;
  tryExecuteSync<T>(target: (context: Context) => T, options?: TryOptions): Result<T>;
  executeMethod<O extends object, Name extends MethodName<O>, F = D>(
    object: O,
    name: Name,
    args?: ArgsOf<O[Name]>,
    options?: CallOptions<F>,
  ): Promise<ValueOf<O[Name]> | Awaited<F>>;
}
