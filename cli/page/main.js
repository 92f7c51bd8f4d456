// Asks the server for its view of the fleet once a second, and shows it or says why it cannot.
import { element, show } from "./dom.js";
import * as parts from "./parts.js";

const PAUSE_MS = 1000;
/** Longer than the server waits for the store, so that a silent store is not taken for a lost server. */
const PATIENCE_MS = 5000;
const LINK_LABELS = { live: "Live", "lost-store": "No store", "lost-server": "No server" };

const byId = (id) => document.getElementById(id);
const selectedName = () => new URLSearchParams(location.hash.slice(1)).get("name") ?? "";

let view;
let viewedName = "";
let viewedAt;
let timer;
let request;

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  // A page that nobody sees causes no reading of the store.
  if (document.hidden) return;
  const mine = new AbortController();
  request = mine;
  const deadline = setTimeout(() => mine.abort(), PATIENCE_MS);
  const name = selectedName();
  const answer = await ask(name, mine.signal).catch(() => null);
  clearTimeout(deadline);
  if (request !== mine || document.hidden) return;
  timer = setTimeout(refresh, PAUSE_MS);

  if (answer?.rows) {
    [view, viewedName, viewedAt] = [answer, name, Date.now()];
    showView();
    showLink("live", view.garbage && "The store holds data that libbreaker did not write, which is left out.");
  } else if (answer?.store_error) {
    showLink("lost-store", "The store cannot be read.", ` ${parts.sentence(answer.store_error)}`);
  } else {
    showLink("lost-server", "The server does not answer.", " Is breaker serve still running?");
  }
}

async function ask(name, signal) {
  const query = new URLSearchParams({ name, filter: byId("filter").value });
  return (await fetch(`view.json?${query}`, { signal })).json();
}

function showView() {
  const rows = view.rows.map((breaker) => parts.row(breaker, breaker.name === viewedName));
  show(byId("store"), view.store);
  show(byId("totals"), parts.totals(view.totals));
  show(byId("rows"), rows);
  show(byId("more"), parts.more(view));
  show(byId("why"), viewedName && parts.why(viewedName, view));
  show(byId("history"), parts.history(view.history, view.now));
  byId("why").hidden = !viewedName;
}

function showLink(link, alarm, detail) {
  const isLive = link === "live";
  const age = !isLive && view && ` What you see is from ${parts.clock(viewedAt, Date.now())}.`;
  document.body.dataset.link = link;
  show(byId("link"), LINK_LABELS[link]);
  show(byId("alarm"), alarm && [element("strong", {}, alarm), detail, age]);
  document.body.style.setProperty("--alarm-height", `${byId("alarm").offsetHeight}px`);
  const lead = isLive ? view.totals.open > 0 && `${view.totals.open} open` : LINK_LABELS[link];
  document.title = [lead, "Fleet", "libbreaker"].filter(Boolean).join(" · ");
}

addEventListener("hashchange", () => {
  // The panel closes at once, also while there is no server to ask.
  if (!selectedName()) byId("why").hidden = true;
  byId("side").scrollTop = 0;
  refresh();
});
addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape" && target !== byId("filter") && selectedName()) location.hash = "all";
});
document.addEventListener("visibilitychange", refresh);
byId("filter").addEventListener("input", refresh);
refresh();
