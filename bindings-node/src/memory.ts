// Older compatibility dates of workerd have neither of the two classes. There, what is dropped is not reclaimed.

export interface Weak<T> {
  deref(): T | undefined;
}

export const weak = <T extends object>(value: T): Weak<T> =>
  globalThis.WeakRef ? new WeakRef(value) : { deref: () => value };

export const finalizer = <Held>(finalize: (held: Held) => void): FinalizationRegistry<Held> | undefined =>
  globalThis.FinalizationRegistry && new FinalizationRegistry(finalize);
