// Draws calls and bands of state on tracks that slide left as time passes.

const SPAN_MS = 30_000;

const percent = (ms) => `${(100 * ms) / SPAN_MS}%`;

/** A bar's height, on a logarithmic scale from 1 ms to 1 s. */
const height = (ms) => `${Math.min(100, Math.max(2, (100 * Math.log10(ms)) / 3))}%`;

/** A mark's `end` is null while it lasts. */
const marks = new Set();

function addMark(trackId, className, resize) {
  const element = Object.assign(document.createElement("div"), { className });
  const mark = { element, resize, start: performance.now(), end: null };
  element.style.left = percent(mark.start);
  document.getElementById(trackId).append(element);
  marks.add(mark);
  return mark;
}

/** Starts a call's bar, and returns the function that finishes it. A half-open circuit sends only probes. */
export function drawCall(isHalfOpen) {
  const mark = addMark("sent-track", "call", (style, start, end) => {
    style.height = height(end - start);
  });
  mark.element.dataset.outcome = "pending";
  mark.element.classList.toggle("probe", isHalfOpen);
  return (outcome) => {
    mark.end = performance.now();
    mark.element.dataset.outcome = outcome;
    if (outcome !== "rejected") return;
    mark.element.classList.remove("probe");
    document.getElementById("rejected-track").append(mark.element);
  };
}

/** Returns a function that ends the track's current band and starts another. */
export function bandsOn(trackId) {
  let current = null;
  return (kind, label) => {
    if (current) current.end = performance.now();
    current = addMark(trackId, "band", (style, start, end, edge) => {
      // Trimmed to the edge, so that its label stays in view.
      style.left = percent(Math.max(start, edge));
      style.width = percent(end - Math.max(start, edge));
    });
    current.element.dataset.band = kind;
    current.element.append(Object.assign(document.createElement("span"), { textContent: label }));
  };
}

export function redraw() {
  const now = performance.now();
  const edge = now - SPAN_MS;
  for (const track of document.querySelectorAll(".track")) track.style.translate = percent(-edge);
  for (const mark of marks) {
    const end = mark.end ?? now;
    mark.resize(mark.element.style, mark.start, end, edge);
    if (end < edge && marks.delete(mark)) mark.element.remove();
  }
}
