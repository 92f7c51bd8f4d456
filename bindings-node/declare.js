// Trims what tsc wrote in lib/types to the public API, and lists that in target/npm-api.txt. Run from the repository's root.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { posix } from "node:path";
import { entries } from "./entries.js";

const LIB = "bindings-node/lib";

// tsc declares every module. Those that the index and the entries lead to are the public API, and the rest go.
const declared = new Map();
function follow(file) {
  if (declared.has(file)) return;
  declared.set(file, readFileSync(`${LIB}/types/${file}`, "utf8"));
  for (const [, path] of declared.get(file).matchAll(/"(\.[\w./-]+)\.js"/g)) {
    follow(posix.join(file, "..", `${path}.d.ts`));
  }
}
follow("index.d.ts");
for (const name of entries) {
  follow(`entries/${name}.d.ts`);
  writeFileSync(`${LIB}/${name}.d.ts`, `export * from "./types/entries/${name}.js";\n`);
}
for (const file of readdirSync(`${LIB}/types`, { recursive: true })) {
  if (file.endsWith(".d.ts") && !declared.has(file.replaceAll("\\", "/"))) rmSync(`${LIB}/types/${file}`);
}
writeFileSync(`${LIB}/types/package.json`, '{ "type": "commonjs" }\n');
writeFileSync(`${LIB}/index.d.ts`, 'export * from "./types/index.js";\n');

const bare = (text) => text.replace(/^ *\/\*\*[\s\S]*?\*\/\n|^import .*\n/gm, "");
const listing = [...declared.keys()].sort().map((file) => `// ${file}\n${bare(declared.get(file))}`);
writeFileSync("target/npm-api.txt", listing.join("\n"));
