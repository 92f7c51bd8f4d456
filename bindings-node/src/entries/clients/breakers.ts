// The options that the adapters have in common.

import { __internal, Breaker, ConfigError, type Registry } from "../../index.js";
import type { Anything } from "../../types.js";

const { ADAPTER, isTable, privateRegistry, split, warn } = __internal();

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
  // undici calls an interceptor with a function, and grpc-js with the options of a call.
  if (typeof options === "function" || (options as Anything)?.method_definition) {
    throw new ConfigError(`${adapter} must be called with its options: give the client ${adapter}(), not ${adapter}`);
  }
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
  const marked = { ...settings, [ADAPTER]: true };
  const checked = new WeakSet<Breaker>();
  return {
    find(usual, ...request) {
      const breaker = holder.get(key ? key(...request) : usual(), marked);
      if (!checked.has(breaker)) warnOfDropped(breaker, settings);
      checked.add(breaker);
      return breaker;
    },
    answering: fallback ? { fallback } : {},
  };
}

/** A breaker that the user made is meant to keep its options. Between two adapters, chance decides who makes it. */
function warnOfDropped(breaker: Anything, settings: Record<string, unknown>): void {
  if (!breaker[ADAPTER]) return;
  const dropped = Object.keys(settings).filter((name) => {
    const [kept] = Object.values(split(breaker[ADAPTER], [name.replace(/[_-]/g, "")])[0]);
    return settings[name] != null && !isSame([settings[name]].flat(), [kept].flat());
  });
  if (dropped.length === 0) return;
  // One warning for a breaker is enough, even if an adapter is made for each request.
  breaker[ADAPTER] = undefined;
  warn(
    `breaker ${JSON.stringify(breaker.name)} was made by another adapter, and so ignores this one's ` +
      `${dropped.join(", ")}; give both the same options, or give one a key`,
  );
}

const isSame = (ours: unknown[], theirs: unknown[]): boolean =>
  ours.length === theirs.length && ours.every((value, index) => value === theirs[index]);
