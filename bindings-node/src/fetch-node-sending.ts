// One attempt's request on its way through a client of Node's, where it can be held up on the caller's side.

import { type PoolWait, sendThroughAgent, watchDispatcher } from "./fetch-node-pool.js";
import { refuseShortLength, type Upload, watchUpload } from "./fetch-node-upload.js";
import type { Anything } from "./types.js";

export class Sending {
  readonly upload: Upload | undefined;
  readonly #pool: PoolWait = { queued: undefined, waited: 0 };

  /** It may change `init`. `body` is what the caller gave, if that is known. */
  constructor(
    private readonly input: Anything,
    private readonly init: Anything,
    body: unknown,
  ) {
    if (init.body != null) refuseShortLength(init);
    this.upload = watchUpload(body || input.body, init);
  }

  send(fetch: (input: Anything, init: Anything) => Promise<Response>): Promise<Response> {
    const { input, init } = this;
    if (init.dispatcher?.dispatch) init.dispatcher = watchDispatcher(init.dispatcher, this.#pool);
    const agent = init.agent ?? input.agent;
    return agent ? sendThroughAgent(agent, init, () => fetch(input, init), this.#pool) : fetch(input, init);
  }

  localWait(): number {
    return this.#pool.queued?.() || this.upload?.stalled() ? Infinity : this.#pool.waited;
  }
}
