// Stands in for the reader's own code. The question says how the answer goes.
import { EventEmitter, once } from "node:events";

export const control = new EventEmitter();

export async function* tokens(question) {
  if (question === "empty") return;
  if (question === "hang") await new Promise(() => {});
  const resumed = question === "whole" || once(control, "resume");
  yield "one ";
  await resumed;
  if (question === "break") throw new Error("connection reset");
  yield "two";
}
