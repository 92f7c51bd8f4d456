import * as imported from "libbreaker";
import required from "./required.cjs";
import { use } from "./use.js";

/** A program that imports the package, while one of its dependencies requires it. */
export async function useBoth(api) {
  if (required.defaultRegistry !== imported.defaultRegistry) throw new Error("there are two default registries");
  return use({ wrapFetch: required.wrapFetch, CircuitOpenError: imported.CircuitOpenError }, api);
}
