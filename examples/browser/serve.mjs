// Serves this folder and the library's browser build from the demo's flaky server, and prints the page's address.
import { cpSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { startServer } from "../demo/server.mjs";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const staticDir = here("../../target/demo-browser");

cpSync(here("."), staticDir, { recursive: true });
cpSync(here("../../bindings-node/lib/browser.js"), `${staticDir}/libbreaker.js`);
const { url } = await startServer({ staticDir, home: "/static/" });
console.log(`${url}/`);
