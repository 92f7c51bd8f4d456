// Runs one of tests/http-cases.json through wrapFetch and reports what happened. It runs in browsers too.

export async function stats(server) {
  return (await fetch(`${server}/control/stats`)).json();
}

/** The server learns of a closed connection a little after the client closes it. */
export async function hangsClosed(server, count) {
  while ((await stats(server)).hangs_closed < count) await new Promise((resolve) => setTimeout(resolve, 10));
}

async function answer(lib, responding) {
  try {
    const response = await responding;
    return { status: response.status, text: await response.text() };
  } catch (error) {
    if (error instanceof lib.CircuitOpenError) return { error: "open" };
    if (error instanceof lib.TimeoutError) return { error: "timeout" };
    if (error instanceof TypeError) return { error: "network" };
    throw error;
  }
}

export async function observe(lib, server, { options, requests, hangs_closed = 0 }) {
  await fetch(`${server}/control/clear`);
  const registry = new lib.Registry();
  const guardedFetch = lib.wrapFetch({ ...options, registry });
  const answers = [];
  for (const { path, method, headers, body } of requests) {
    answers.push(await answer(lib, guardedFetch(server + path, { method, headers, body })));
  }
  await hangsClosed(server, hangs_closed);
  return { answers, stats: await stats(server), breakers: registry.snapshot().breakers };
}
