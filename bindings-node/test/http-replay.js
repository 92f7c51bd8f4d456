// Runs one of tests/http-cases.json through an adapter and reports what happened. It runs in browsers too.

export async function stats(server) {
  return (await fetch(`${server}/control/stats`)).json();
}

/** The server learns of a closed connection a little after the client closes it. */
export async function hangsClosed(server, count) {
  while ((await stats(server)).hangs_closed < count) await new Promise((resolve) => setTimeout(resolve, 10));
}

/** An adapter, as the tests drive it. `connect` gives a function from a request to its status and text. */
const fetchClient = (lib) => ({
  connect(options) {
    const guardedFetch = lib.wrapFetch(options);
    return async (url, init) => {
      const response = await guardedFetch(url, init);
      return { status: response.status, text: await response.text() };
    };
  },
  isNetworkError: (error) => error instanceof TypeError,
});

function nameOf(lib, client, error) {
  if (error instanceof lib.CircuitOpenError) return { error: "open" };
  if (error instanceof lib.TimeoutError) return { error: "timeout" };
  if (client.isNetworkError(error)) return { error: "network" };
  throw error;
}

export async function observe(lib, server, { options, requests, hangs_closed = 0 }, client = fetchClient(lib)) {
  await fetch(`${server}/control/clear`);
  const registry = new lib.Registry();
  const send = client.connect({ ...options, registry });
  const answers = [];
  for (const { path, method, headers, body } of requests) {
    answers.push(await send(server + path, { method, headers, body }).catch((error) => nameOf(lib, client, error)));
  }
  await hangsClosed(server, hangs_closed);
  return { answers, stats: await stats(server), breakers: registry.snapshot().breakers };
}
