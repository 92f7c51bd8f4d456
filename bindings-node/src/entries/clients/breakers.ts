// The options that the adapters have in common.

import { __internal, Breaker, ConfigError, type Registry } from "../../index.js";
import type { Anything } from "../../types.js";

const { isTable, privateRegistry, split } = __internal();

export interface Breakers<KeyArguments extends unknown[]> {
  /** The breaker that `key` names for a request, or else the one with the `usual` name. */
  find(usual: () => string, ...request: KeyArguments): Breaker;
  /** It goes with each call, since a breaker may also serve a client whose answers have another shape. */
  answering: { fallback?: (error: unknown) => unknown };
}

/** `refused` has the reason for each of a breaker's options that this adapter cannot follow. */
export function breakersOf<KeyArguments extends unknown[]>(
  adapter: string,
  options: unknown,
  refused: Record<string, string> = {},
): Breakers<KeyArguments> {
  if (!isTable(options)) throw new ConfigError(`the options of ${adapter} must be an object`);
  const { registry, key, fallback, ...settings } = options as Anything;
  const shared = "its breakers would all share it";
  const reasons: Record<string, string> = { state: shared, storage: shared, fetch: "it is wrapFetch's", ...refused };
  for (const [name, value] of Object.entries(split(settings, Object.keys(reasons))[0])) {
    if (value != null) throw new ConfigError(`${adapter} does not take ${name}: ${reasons[name]}`);
  }
  for (const [name, value] of Object.entries({ key, fallback })) {
    if (value != null && typeof value !== "function") throw new ConfigError(`${name} must be a function`);
  }
  if (registry != null && typeof registry.snapshot !== "function") throw new ConfigError("registry must be a Registry");
  // Breakers are made on first use, which is too late to hear of a bad option. A registry's defaults may complete them.
  if (!registry) new Breaker(adapter, settings);
  const holder: Pick<Registry, "get"> = registry ?? privateRegistry();
  return {
    find: (usual, ...request) => holder.get(key ? key(...request) : usual(), settings),
    answering: fallback ? { fallback } : {},
  };
}
