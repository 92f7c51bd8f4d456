// All of the page's circuit breaker code. The other files only display what it does.
import { Registry, RejectedError, TimeoutError, wrapFetch } from "libbreaker";

export const OPTIONS = {
  fixed: { timeout: "500ms", openFor: "3s" },
  adaptive: { timeout: "500ms", preset: "adaptive" },
};

export function createBreaker(options) {
  // The registry is only for watching. It holds a breaker for each origin, from the first call on.
  const registry = new Registry();
  const guardedFetch = wrapFetch({ ...options, registry });

  async function call() {
    try {
      const response = await guardedFetch("/api", { cache: "no-store" });
      await response.text();
      return response.ok ? "ok" : "failed";
    } catch (error) {
      if (error instanceof RejectedError) return "rejected";
      return error instanceof TimeoutError ? "timed_out" : "failed";
    }
  }

  return { call, snapshot: () => registry.snapshot().breakers[location.origin] };
}
