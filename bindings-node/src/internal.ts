import { completeEngine, core } from "#platform";
import { REPEATS, RULES } from "./rules.js";

/** What the modules in entries/ need beyond the public API. It may change in any release. */
export const __internal = () => ({ core, completeEngine, REPEATS, RULES });
