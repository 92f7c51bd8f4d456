// Reads and sets the server's health. These requests do not go through the breaker.

const POLL_MS = 500;
const PATIENCE_MS = 2000;

async function ask(path) {
  try {
    const response = await fetch(`/control/${path}`, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
    return (await response.json()).health;
  } catch {
    return "unreachable";
  }
}

/** Keeps calling `show` with the health that the server reports, or "unreachable". Returns a function that sets it. */
export function watchHealth(show) {
  let wanted = null;
  let busy = false;

  // One request at a time, so that an old answer cannot replace a newer one.
  async function update() {
    if (busy) return;
    busy = true;
    do {
      const path = wanted ? `health/${wanted}` : "stats";
      wanted = null;
      show(await ask(path));
    } while (wanted);
    busy = false;
  }

  update();
  setInterval(update, POLL_MS);
  return (health) => {
    wanted = health;
    update();
  };
}
