import type { Member, Native } from "./core.js";

/** Tells a breaker's fleet, if it has one, the type of the error that is about to be reported. */
export function noteError(this: Native, breaker: Member, error: unknown): void {
  if (breaker.parent?.inFleet || breaker.clearedInFleet) this.noteErrorType(breaker.id, className(error));
}

/** Only the class is asked, and no getter runs: the error's own `name` could hold anything, even a secret. */
export function className(error: unknown): string {
  const own = (object: object, key: string): unknown => Object.getOwnPropertyDescriptor(object, key)?.value;
  try {
    const prototype = Object.getPrototypeOf(error);
    const maker = own(prototype, "constructor");
    // A name on the prototype outlasts a minifier.
    const name = typeof maker === "function" && (own(prototype, "name") ?? own(maker, "name"));
    return typeof name === "string" ? name : "";
  } catch {
    // There is no error, it has no class, or it is a proxy that throws.
    return "";
  }
}
