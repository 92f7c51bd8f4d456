import { completeEngine, core, native, whyNoAddon } from "#platform";
import type { Breaker } from "./breaker.js";
import { type ManualClock, timelineOf } from "./clock.js";
import { ConfigError } from "./errors.js";
import type { EventKind, Listener } from "./events.js";
import { followFleet, joinFleet } from "./fleet.js";
import { check, encodeConfig, give, split } from "./given.js";
import { isFunction } from "./hooks.js";
import type { BreakerOptions } from "./options.js";
import { Room, reserveStack } from "./overflow.js";
import { catchUp, RegistryHandle } from "./registry-handle.js";
import type { Optional, Settings } from "./settings.js";
import type { Snapshot } from "./snapshot.js";
import type { FailureStorage } from "./types.js";
import { checkWoken } from "./waiting.js";

type BulkheadKey = "maxConcurrent" | "maxQueue" | "maxWait" | "shedAbove";

/** Durations here need a unit, so that the same config means the same in every language. */
export type RegistryConfig = Optional<{
  /** A Redis or `file://` URL, which makes breakers of the same name act together across processes. */
  store: string;
  /** At this many, the least recently used breaker goes, unless it is busy or its open period is running. */
  maxBreakers: number;
  defaults: Settings;
  breakers: Record<string, Settings & { commands?: Record<string, { timeout?: string; retries?: number }> }>;
  bulkheads: Record<string, Pick<Settings, BulkheadKey | "adaptiveLimit">>;
}>;

export type RegistryOptions = Optional<{
  storageFor: (name: string) => FailureStorage | null | undefined;
  clock: ManualClock;
}>;

export interface BulkheadSnapshot {
  inFlight: number;
  queued: number;
  /** The limit that `adaptiveLimit` has found, while it has one. */
  concurrencyLimit: number | null;
  options: Record<BulkheadKey, number | null> & { adaptiveLimit: boolean };
}

export interface RegistrySnapshot {
  breakers: Record<string, Snapshot>;
  bulkheads: Record<string, BulkheadSnapshot>;
}

/** Stands in place of a config, from `load` to the constructor. */
class ConfigFile {
  constructor(readonly path: string) {}
}

/** The wasm engine ends its refusal of a store with the same words. */
const NEEDS_ADDON = "needs the native addon; this is the wasm engine";

function requireNative(feature: string): NonNullable<typeof native> {
  if (!native) throw new ConfigError(`${feature} ${NEEDS_ADDON}${whyNoAddon}`);
  return native;
}

const checkConfig = (refusal: string): void => check(refusal.endsWith(NEEDS_ADDON) ? refusal + whyNoAddon : refusal);

/** Breakers by name, under one configuration. */
export class Registry {
  /** Gives the storage of each breaker that is made from now on. */
  storageFor: RegistryOptions["storageFor"];
  readonly #handle: RegistryHandle;
  readonly #hasFile: boolean;

  constructor(config?: RegistryConfig | null, options?: RegistryOptions) {
    const [{ storageFor, clock }, [unknown]] = split(options, ["storageFor", "clock"]);
    if (unknown) throw new ConfigError(`unknown key "${unknown[1]}"; a registry takes storageFor and clock`);
    if (storageFor != null && !isFunction(storageFor)) throw new ConfigError("storageFor must be a function");
    this.storageFor = storageFor as RegistryOptions["storageFor"];
    const timeline = timelineOf(clock);
    completeEngine();
    this.#hasFile = config instanceof ConfigFile;
    if (config instanceof ConfigFile) {
      const { load, variables } = requireNative("Registry.load");
      check(load(config.path, variables()));
    } else {
      checkConfig(core.createRegistry(give(encodeConfig(config))));
    }
    this.#handle = new RegistryHandle(timeline, (name) => this.storageFor?.(name));
    if (native) joinFleet(native, this.#handle);
  }

  /** A registry configured by a TOML, YAML or JSON file, and then by the `BREAKER__` environment variables. */
  static load(path: string | URL, options?: RegistryOptions): Registry {
    // The class's own name here would make bundlers rename it.
    return new this(new ConfigFile(requireNative("Registry.load").pathOf(path)) as RegistryConfig, options);
  }

  /** The breaker called `name`. `options` count only when it is first made. */
  get<D = never>(name: string, options?: BreakerOptions<D>): Breaker<D> {
    return this.#handle.get(name, options);
  }

  /** Replaces the configuration, and keeps each breaker's state. On an error nothing changes. */
  configure(config: RegistryConfig): void {
    const encoded = encodeConfig(config);
    this.#change(() => core.configureRegistry(this.#handle.id, give(encoded)));
  }

  /** Reads the file and the environment again. On an error nothing changes. */
  reload(): void {
    this.#change(() => requireNative("reload").reload(this.#handle.id));
  }

  snapshot(): RegistrySnapshot {
    const breakers = this.#handle.refreshed().map((breaker) => [breaker.name, breaker.snapshot()]);
    const bulkheads = JSON.parse(core.bulkheads(this.#handle.id));
    return {
      breakers: Object.fromEntries(breakers),
      bulkheads: Object.fromEntries(bulkheads),
    };
  }

  /** The metrics, in Prometheus's text format. */
  prometheus(): string {
    this.#handle.refreshed();
    const text = core.prometheus(this.#handle.id);
    checkWoken();
    return text;
  }

  /** Listens to every breaker, present and future. Gives a function that unsubscribes. */
  on<Kind extends EventKind>(kind: Kind, listener: Listener<Kind>): () => void {
    const registry = this.#handle;
    return registry.listeners.add(kind, listener, () => {
      for (const handle of registry.handles(true)) handle.update();
    });
  }

  /** Forgets every breaker. One that is still held goes on by itself. */
  clear(): void {
    this.#handle.clear();
  }

  /**
   * Waits, briefly, until the fleet's state is known, also for breakers made later, and every earlier `trip` and
   * `reset` has reached the store. False means that this is not so yet.
   */
  ready(): Promise<boolean> {
    return this.#exchange(false);
  }

  /** Waits, briefly, for the last exchange with the store, and leaves the fleet. The breakers go on by themselves. */
  async close(): Promise<void> {
    await this.#exchange(true);
  }

  #change(apply: () => string): void {
    this.#handle.refreshed();
    if (this.#hasFile) native?.setVariables(this.#handle.id, native.variables());
    reserveStack(Room.Plenty);
    checkConfig(apply());
    if (native) joinFleet(native, this.#handle);
    catchUp(this.#handle.handles(true));
  }

  async #exchange(last: boolean): Promise<boolean> {
    if (!native || !this.#handle.inFleet) return true;
    this.#handle.refreshed();
    const known = await native.exchange(this.#handle.id, last);
    followFleet(native);
    return known;
  }
}

/** The registry of `circuitFor`. */
export const defaultRegistry: Registry = /* @__PURE__ */ new Registry();

/** The default registry's breaker called `name`. */
export function circuitFor<D = never>(name: string, options?: BreakerOptions<D>): Breaker<D> {
  return defaultRegistry.get(name, options);
}
