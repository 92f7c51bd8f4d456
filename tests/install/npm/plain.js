import * as lib from "./node_modules/libbreaker/bindings-node/lib/browser.js";
import { use } from "./use.js";

// The same file is the page's script and a Web Worker.
globalThis.seen = use(lib, location.origin);
if (!globalThis.document) postMessage(await seen);
