import { readdirSync } from "node:fs";

/** Each file in src/entries/ is a subpath, such as libbreaker/axios. */
export const entries = readdirSync("bindings-node/src/entries").flatMap((file) => file.match(/^.+(?=\.ts$)/) ?? []);
