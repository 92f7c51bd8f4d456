import axios from "axios";
import { CircuitOpenError } from "libbreaker";
import { guardAxios } from "libbreaker/axios";

async function use(adapter) {
  const api = guardAxios(axios.create({ adapter }), { consecutiveFailures: 2, openFor: "1h" });
  const describe = (error) => (error instanceof CircuitOpenError ? "open" : (error.response?.status ?? error));
  const seen = [];
  for (const status of [200, 404, 404, 503, 503, 200]) {
    seen.push(await api.get(`/status/${status}`).then(({ data }) => data, describe));
  }
  return seen.join(", ");
}

globalThis.seen = Promise.all(["xhr", "fetch"].map(use));
