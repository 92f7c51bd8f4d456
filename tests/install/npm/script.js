import * as lib from "libbreaker";
import { use } from "./use.js";

console.log(`${lib.engine}: ${await use(lib, process.argv[2])}`);
