import type { Carrier } from "../core.js";

let current: unknown;

/** Where there is no `AsyncLocalStorage`, a value reaches as far as the first `await`. */
export const carrier: Carrier = {
  run(store, action) {
    const before = current;
    current = store;
    try {
      return action();
    } finally {
      current = before;
    }
  },
  getStore: () => current,
};
