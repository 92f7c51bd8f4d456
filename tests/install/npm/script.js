import * as lib from "libbreaker";
import { probesNeeded, use } from "./use.js";

const probes = await probesNeeded(lib);
if (probes !== "1 1") throw new Error(`the circuit needed these probes to close: ${probes}`);
console.log(`${lib.engine}: ${await use(lib, process.argv[2])}`);
