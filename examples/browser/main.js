import { Registry, RejectedError, TimeoutError, wrapFetch } from "libbreaker";
import { bandsOn, drawCall, redraw } from "./timeline.js";

const CALLS_PER_SECOND = 8;

const registry = new Registry();
const guardedFetch = wrapFetch({ timeout: "500ms", openFor: "3s", registry });

async function outcomeOfCall() {
  try {
    const response = await guardedFetch("/api", { cache: "no-store" });
    await response.text();
    return response.ok ? "ok" : "failed";
  } catch (error) {
    if (error instanceof RejectedError) return "rejected";
    return error instanceof TimeoutError ? "timed_out" : "failed";
  }
}

// The rest is display.

const byId = (id) => document.getElementById(id);
const STATE_LABELS = { closed: "Closed", open: "Open", half_open: "Half-open" };
const startStateBand = bandsOn("state-track");
const startHealthBand = bandsOn("health-track");

async function call() {
  // A hidden tab draws no frames, so its bars would pile up.
  if (document.hidden) return;
  const before = byId("circuit").dataset.state;
  const ending = outcomeOfCall();
  const finish = drawCall(before === "open" && byId("circuit").dataset.state === "half_open");
  const outcome = await ending;
  finish(outcome);
  byId(outcome).textContent++;
}

function meaning({ state, retryAfter, windowFailures, windowCalls }) {
  if (state === "open") return `The server is left in peace.\nNext probe in ${(retryAfter / 1000).toFixed(1)} s.`;
  if (state === "half_open") return "One probe goes through.\nIts answer decides.";
  return `Calls go through.\n${windowFailures} of the last ${windowCalls} failed.`;
}

function showState(state) {
  byId("circuit").dataset.state = state;
  byId("state").textContent = STATE_LABELS[state];
  startStateBand(state, STATE_LABELS[state]);
}

function showHealth(health) {
  const input = document.querySelector(`input[value="${health}"]`);
  if (!input) return;
  input.checked = true;
  startHealthBand(health, input.nextElementSibling.textContent);
}

async function control(path) {
  const response = await fetch(`/control/${path}`);
  showHealth((await response.json()).health);
}

function frame() {
  const snapshot = registry.snapshot().breakers[location.origin];
  if (snapshot) byId("meaning").textContent = meaning(snapshot);
  redraw();
  requestAnimationFrame(frame);
}

registry.on("opened", () => showState("open"));
registry.on("half_opened", () => showState("half_open"));
registry.on("closed", () => showState("closed"));
byId("health").addEventListener("change", (event) => control(`health/${event.target.value}`));

await control("stats");
showState("closed");
setInterval(call, 1000 / CALLS_PER_SECOND);
frame();
