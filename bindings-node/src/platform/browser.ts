import type { Native } from "../core.js";
import { startEmbedded } from "./embedded.js";

export { completeEngine } from "./embedded.js";
export { carrier } from "./stack-carrier.js";

export const { core, buffer } = startEmbedded();
export const native: Native | undefined = undefined;
export const whyNoAddon = "";
export const SHARES_TIMER = true;
export const warn = (error: unknown): void => console.warn(error);
