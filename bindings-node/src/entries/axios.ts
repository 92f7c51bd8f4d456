// Protects an axios instance, by standing between it and whichever adapter a request has chosen.

import type { AxiosResponse, InternalAxiosRequestConfig } from "axios";
import { type BreakerOptions, ConfigError, type Registry } from "../index.js";
import type { Anything } from "../types.js";
import { isAttempt, sendThroughBreaker } from "./clients/axios-request.js";
import { type Breakers, breakersOf } from "./clients/breakers.js";

type Answer = Pick<AxiosResponse, "data"> & Partial<Pick<AxiosResponse, "status" | "statusText" | "headers">>;

export interface AxiosOptions extends Omit<BreakerOptions, "fallback" | "state" | "storage"> {
  /** Holds the breakers, so that they can be watched and configured. By default a private one. */
  registry?: Registry | undefined;
  /** Names the breaker for a request. By default the URL's origin. */
  key?: ((config: InternalAxiosRequestConfig) => string) | undefined;
  /** Answers in place of an error, or of a failed response, which it finds in `error.value`. */
  fallback?: ((error: Anything) => Answer | PromiseLike<Answer>) | undefined;
}

/** Every copy of this module knows it. */
const GUARDED = Symbol.for("libbreaker.axios");

/** For each adapter of ours, the one that the request had chosen. */
const chosen = new WeakMap<object, unknown>();

/**
 * Gives `instance` a breaker for each origin, and returns it. Network errors, 408, 429 and 5xx are its failures.
 * The instances that it creates from now on share those breakers.
 */
export function guardAxios<Instance extends { create: unknown; interceptors: unknown }>(
  instance: Instance,
  options: AxiosOptions = {},
): Instance {
  const given: Anything = instance;
  if (typeof given?.create !== "function" || !given.interceptors?.request) {
    throw new TypeError("guardAxios needs axios, or an instance from axios.create()");
  }
  if (given.interceptors.request[GUARDED]) {
    throw new ConfigError("this axios instance already has a breaker, of its own or from the one that created it");
  }
  guard(given, breakersOf("guardAxios", options));
  return instance;
}

function guard(instance: Anything, breakers: Breakers<[InternalAxiosRequestConfig]>): Anything {
  const { create } = instance;
  instance.create = (config: unknown) => guard(create(config), breakers);

  // With no defaults or interceptors it does nothing but run an adapter, and in the caller's own copy of axios.
  const bare = create();
  for (const key of Object.keys(bare.defaults)) delete bare.defaults[key];

  function replaceAdapter(config: Anything): Anything {
    // If an interceptor has returned no config, axios is left to complain.
    if (!config) return config;
    const adapter = chosen.has(config.adapter) ? chosen.get(config.adapter) : config.adapter;
    config.adapter = (final: Anything) =>
      // Another interceptor has wrapped ours, and been wrapped in turn.
      isAttempt(final) ? bare.request({ ...final, adapter }) : sendThroughBreaker(bare, breakers, final, adapter);
    chosen.set(config.adapter, adapter);
    return config;
  }

  // One that was added with `use` could be cleared, or be followed by another that sets the adapter.
  // An option of axios reverses the order, so ours is at both ends.
  const ours = { fulfilled: replaceAdapter, synchronous: true };
  const interceptors = instance.interceptors.request;
  const { forEach } = interceptors;
  interceptors[GUARDED] = true;
  interceptors.forEach = (visit: (interceptor: unknown) => void): void => {
    visit(ours);
    forEach.call(interceptors, visit);
    visit(ours);
  };
  return instance;
}
