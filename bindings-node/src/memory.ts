// Older compatibility dates of workerd have neither of the two classes. There, what is dropped is not reclaimed.

export interface Weak<T> {
  deref(): T | undefined;
}

export const weak = <T extends object>(value: T): Weak<T> =>
  globalThis.WeakRef ? new WeakRef(value) : { deref: () => value };

export const finalizer = <Held>(finalize: (held: Held) => void): FinalizationRegistry<Held> | undefined =>
  globalThis.FinalizationRegistry && new FinalizationRegistry(finalize);

const WEIGHED = 1024;
const weights = new WeakMap<object, ArrayBuffer>();
let unweighed = 0;

/**
 * Lets the collector know of the memory that waits for `released` to be collected: the engine's, and that of its
 * finalizer. Otherwise it would come ever more rarely. An array that nobody writes to tells it so on either engine.
 */
export function weigh(released: object): void {
  if (++unweighed % WEIGHED === 0) weights.set(released, new ArrayBuffer(WEIGHED * 2048));
}
