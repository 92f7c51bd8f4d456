// Makes the calls, and shows the circuit, the server's health and the totals.
import { createBreaker, OPTIONS } from "./breaker.js";
import { watchHealth } from "./health.js";
import { bandsOn, drawCall, redraw } from "./timeline.js";

const CALLS_PER_SECOND = 8;
const STATE_LABELS = { closed: "Closed", open: "Open", half_open: "Half-open" };
const HEALTH_LABELS = {
  up: "Healthy",
  patchy: "Patchy",
  sluggish: "Sluggish",
  down: "Down",
  limited: "Limited",
  hang: "Hanging",
  reset: "Resetting",
  unreachable: "Unreachable",
};
const REASONS = {
  failing_for: "Ten or more failed in a row.",
  failure_rate: "Half of the calls failed.",
  failure_score: "Far more failed than usual.",
  hang: "Calls went unanswered.",
  reopen_after: "The last probe failed.",
};

const byId = (id) => document.getElementById(id);
const startStateBand = bandsOn("state-track");
const startHealthBand = bandsOn("health-track");
let breaker;

function meaning({ state, rule, retryAfter, windowFailures, windowCalls }) {
  if (state === "open") return `${REASONS[rule]}\nNext probe in ${(retryAfter / 1000).toFixed(1)} s.`;
  if (state === "half_open") return "One call goes as a probe.\nThe others are rejected.";
  return `Calls go through.\n${windowFailures} of the last ${windowCalls} failed.`;
}

function showCircuit() {
  const snapshot = breaker.snapshot();
  if (!snapshot) return;
  const { state } = snapshot;
  byId("meaning").textContent = meaning(snapshot);
  if (byId("circuit").dataset.state === state) return;
  byId("circuit").dataset.state = state;
  byId("state").textContent = STATE_LABELS[state];
  startStateBand(state, STATE_LABELS[state]);
}

function showHealth(health) {
  if (byId("server").dataset.health === health) return;
  byId("server").dataset.health = health;
  byId("health").textContent = HEALTH_LABELS[health];
  for (const button of byId("healths").children) button.setAttribute("aria-pressed", button.value === health);
  startHealthBand(health, HEALTH_LABELS[health]);
}

function chooseRules() {
  const rules = byId("adaptive").checked ? "adaptive" : "fixed";
  document.body.dataset.rules = rules;
  breaker = createBreaker(OPTIONS[rules]);
}

async function call() {
  // A hidden tab draws no frames, so its bars would pile up.
  if (document.hidden) return;
  const ending = breaker.call();
  showCircuit();
  const finish = drawCall(byId("circuit").dataset.state === "half_open");
  const outcome = await ending;
  finish(outcome);
  byId(outcome).textContent++;
  showCircuit();
}

function frame() {
  showCircuit();
  redraw();
  requestAnimationFrame(frame);
}

const setHealth = watchHealth(showHealth);
for (const button of byId("healths").children) button.addEventListener("click", () => setHealth(button.value));
byId("adaptive").addEventListener("change", chooseRules);

chooseRules();
setInterval(call, 1000 / CALLS_PER_SECOND);
frame();
