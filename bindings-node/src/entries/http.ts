import { __internal } from "../index.js";

const { core } = __internal();

/** Whether a response with this status counts against the server: 408, 429 and 500 to 599 do. */
export function isFailure(status: number): boolean {
  return core.httpIsFailure(status);
}
