import { test } from "node:test";
import { BROWSER_SUBPATHS, installConsumer, linkPeers, SUBPATHS } from "./consumer.js";

const RUNNERS = ["jest@30.5.2", "jest-environment-jsdom@30.5.2", "vitest@4.1.12", "happy-dom@21.0.4"];
const { folder, run } = await installConsumer(...RUNNERS);
linkPeers(folder);

const jest = (file) => ["npx", "jest", "--testMatch", `**/${file}`];
const ESM = ["NODE_OPTIONS=--experimental-vm-modules", ...jest("jest.test.mjs")];
const AS_NODE = `--testEnvironmentOptions=${JSON.stringify({ customExportConditions: ["node"] })}`;

for (const engine of ["napi", "wasm"]) {
  const env = (...args) => run("env", `LIBBREAKER_ENGINE=${engine}`, `EXPECTED_ENGINE=${engine}`, ...args);

  for (const [environment, subpaths] of Object.entries({ node: SUBPATHS, jsdom: BROWSER_SUBPATHS })) {
    const [variable, option] = [`SUBPATHS=${subpaths}`, `--env=${environment}`];
    test(`Jest, CommonJS, ${environment}, ${engine}`, () => env(variable, ...jest("jest.test.cjs"), option));
    test(`Jest, ES modules, ${environment}, ${engine}`, () =>
      env(variable, "NODE_CONDITION=true", ...ESM, option, ...(environment === "jsdom" ? [AS_NODE] : [])));
  }
  for (const environment of ["node", "jsdom", "happy-dom"]) {
    for (const pool of ["forks", "threads"]) {
      test(`Vitest, ${environment}, ${pool}, ${engine}`, () =>
        env("npx", "vitest", "run", "vitest.test.js", `--environment=${environment}`, `--pool=${pool}`));
    }
  }
}

test("Jest, ES modules, jsdom, which by default gets the browser's build", () =>
  run("env", "EXPECTED_ENGINE=wasm", `SUBPATHS=${BROWSER_SUBPATHS}`, ...ESM, "--env=jsdom"));
