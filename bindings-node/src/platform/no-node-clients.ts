import type { NodeClients } from "../fetch-node.js";

export const nodeClients: NodeClients | undefined = undefined;
