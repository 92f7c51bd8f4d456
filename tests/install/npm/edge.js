import * as lib from "libbreaker";
import { probesNeeded, use } from "./use.js";

async function answer({ url }) {
  return new Response(`${await use(lib, new URL(url).origin)}; ${await probesNeeded(lib)}`);
}

addEventListener("fetch", (event) => event.respondWith(answer(event.request)));
