// Runs a program with the address of the demo's server as its argument.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { startServer } from "../../examples/demo/server.mjs";

const server = await startServer();
const env = { ...process.env, no_proxy: "127.0.0.1" };
const [status] = await once(spawn(process.argv[2], [server.url], { env, stdio: "inherit" }), "exit");
await server.close();
process.exitCode = status ?? 1;
