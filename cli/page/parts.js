// The parts of the page, each made from a piece of the server's view.json.
import { element } from "./dom.js";

const STATES = {
  closed: ["Closed", "good"],
  open: ["Open", "bad"],
  half_open: ["Half-open", "wary"],
  force_open: ["Forced open", "bad"],
  force_closed: ["Forced closed", "altered"],
  disabled: ["Disabled", "altered"],
};
const CHANGE_TONES = { opened: "bad", reopened: "bad", tripped: "bad", closed: "good", reset: "good" };

const number = (value) => value.toLocaleString("en");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const linkTo = (name) => `#${new URLSearchParams({ name })}`;
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
const between = (from, to) => Date.parse(to) - Date.parse(from);

/** A length of time in its two largest units. */
function length(milliseconds) {
  const seconds = Math.max(0, Math.ceil(milliseconds / 1000));
  const parts = [
    [Math.floor(seconds / 86400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "min"],
    [seconds % 60, "s"],
  ];
  const first = parts.findIndex(([value]) => value > 0);
  const shown = first < 0 ? [[0, "s"]] : parts.slice(first, first + 2).filter(([value]) => value > 0);
  return shown.map((part) => part.join("")).join(" ");
}

/** The time of day, with the date unless that is the same as `now`'s. */
export function clock(time, now, timeZoneName) {
  const date = new Date(time);
  const day = date.toDateString() === new Date(now).toDateString() ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString(undefined, {
    ...day,
    timeZoneName,
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
  });
}

function moment(time, now) {
  const ahead = between(now, time);
  const distance = ahead > 0 ? `in ${length(ahead)}` : `${length(-ahead)} ago`;
  return [element("time", { datetime: time }, clock(time, now, "short")), " ", dim(`· ${distance}`)];
}

function who({ user, host, program, pid }) {
  const process = [program, pid && `pid ${pid}`].filter(Boolean).join(", ");
  return `${user ? `${user}@` : ""}${host ?? "an unknown host"}${process && ` (${process})`}`;
}

const dim = (...text) => element("span", { class: "dim" }, text);
const chip = (tone, text) => element("span", { class: "chip", "data-tone": tone }, text);
const quote = (note) => note && element("q", {}, note);

function badge(state) {
  const [label, tone] = STATES[state];
  return element("span", { class: "badge", "data-tone": tone }, label);
}

/** A list of labels and facts, without the empty ones. */
function facts(pairs) {
  const rows = Object.entries(pairs).filter(([, fact]) => fact);
  const row = ([label, fact]) =>
    element("div", { "data-key": label }, element("dt", {}, label), element("dd", {}, fact));
  return element("dl", { class: "facts" }, rows.map(row));
}

export function totals({ open, half_open, failing, overridden, breakers, processes }) {
  const tile = (label, value, tone) =>
    element(
      "div",
      { class: "card", ...(tone && value > 0 && { "data-tone": tone }) },
      element("dt", {}, label),
      element("dd", {}, number(value)),
    );
  return [
    tile("Open", open, "bad"),
    tile("Half-open", half_open, "wary"),
    tile("Failing", failing, "wary"),
    tile("Overridden", overridden, "altered"),
    tile("Breakers", breakers),
    tile("Processes", processes),
  ];
}

export function row(breaker, isSelected) {
  const { name, effective_state, state, overrides, failing, open_alone, members } = breaker;
  const left = (effective_state === state ? breaker : overrides.find(({ key }) => key === "mode"))?.remaining_ms;
  const notes = [
    failing > 0 && chip("wary", `${failing} failing`),
    open_alone > 0 && chip("bad", `${open_alone} open alone`),
    overrides.map(({ key, value }) => chip("altered", `${key}=${value}`)),
    breaker.remarks.length > 0 && dim(breaker.remarks.join(" · ")),
  ];
  return element(
    "a",
    { class: "row", href: linkTo(name), "data-key": linkTo(name), "aria-current": isSelected },
    element("bdi", { class: "name" }, name),
    badge(effective_state),
    element("span", { class: "left" }, left > 0 && length(left)),
    element("span", { class: "members" }, number(members), element("span", {}, members === 1 ? " member" : " members")),
    element("span", { class: "notes" }, notes),
  );
}

/** What to say under the rows. */
export function more({ rows, matching, totals }) {
  if (totals.breakers === 0) return "The fleet has no breakers. They appear when a process connects to this store.";
  if (matching === 0) return "No name matches the filter.";
  if (matching === rows.length) return "";
  return `These are the first ${rows.length} of ${number(matching)}, most urgent first. Filter by name to find others.`;
}

function circuitFacts({ state, since, until, cause, reopenings, probing, calls, failures, failing, open_alone }, now) {
  if (state === "closed") {
    return {
      Since: since && moment(since, now),
      Calls: `${number(failures)} of ${count(calls, "recent call")} failed`,
      Failing: failing > 0 && count(failing, "member"),
      "Open alone": open_alone > 0 && `${count(open_alone, "member")}, rejecting calls while the fleet is closed`,
    };
  }
  return {
    Reason: cause?.summary ?? "not recorded; a member of an older release leaves none",
    "Last error": cause?.error && element("code", {}, cause.error),
    Opened: (cause || since) && moment(cause?.at ?? since, now),
    By: cause && who(cause.by),
    Note: quote(cause?.note),
    Reopened: reopenings > 0 && `${count(reopenings, "time")} by failed probes`,
    [state === "open" ? "Until" : "Period ended"]: until && moment(until, now),
    Probes:
      state === "half_open" &&
      (probing > 0 ? `${probing} running` : "none is running; the next call of an enforcing member will be one"),
  };
}

function members({ members, modes, older_members }) {
  const kinds = Object.entries(modes).filter(([mode]) => mode !== "enforce");
  const words = kinds.map(([mode, members]) => `${members} in ${mode}`);
  if (older_members > 0) words.push(`${older_members} of an older release`);
  return members === 0 ? "none is connected" : [number(members), words.length > 0 && dim(` · ${words.join(", ")}`)];
}

/** The breaker called `name`. The view has none if the fleet has never seen that name. */
export function why(name, { selected: breaker, refusals, now }) {
  const title = element(
    "div",
    { class: "bar" },
    element("h2", { class: "name" }, element("bdi", {}, name)),
    breaker && badge(breaker.effective_state),
    element("a", { class: "dismiss", href: "#all", "aria-label": "Back to all breakers" }, "×"),
  );
  if (!breaker) return [title, element("p", { class: "aside" }, "The fleet has no breaker of this name.")];

  const part = (heading, ...content) =>
    element("div", { class: "part" }, heading && element("h3", {}, heading), content);
  const beneath = breaker.effective_state !== breaker.state && [badge(breaker.state), dim(" beneath the mode")];
  const override = ({ key, value, by, note, at, until }) =>
    part(
      ["Override ", chip("altered", `${key}=${value}`)],
      facts({ Set: moment(at, now), By: who(by), Note: quote(note), Until: moment(until, now) }),
    );
  const refusal = (text) => element("p", {}, sentence(text));
  return [
    title,
    part(null, facts({ Circuit: beneath, ...circuitFacts(breaker, now), Members: members(breaker) })),
    breaker.dry_run && part(["Dry run ", badge(breaker.dry_run.state)], facts(circuitFacts(breaker.dry_run, now))),
    breaker.overrides.map(override),
    refusals.length > 0 && part(chip("bad", "Could not apply an override"), refusals.map(refusal)),
  ];
}

export function history(entries, now) {
  const entry = ({ at, breaker, change, headline, detail, by, note }) =>
    element(
      "li",
      { "data-key": `${at} ${change} ${linkTo(breaker)}`, "data-tone": CHANGE_TONES[change] ?? "altered" },
      element(
        "p",
        {},
        element("a", { class: "name", href: linkTo(breaker) }, element("bdi", {}, breaker)),
        " ",
        headline,
      ),
      element("time", { class: "dim", datetime: at }, clock(at, now)),
      note && element("p", { class: "wide" }, quote(note)),
      element("p", { class: "wide dim" }, [detail, who(by)].filter(Boolean).join(" · ")),
    );
  return entries.length > 0 ? entries.map(entry) : element("li", { class: "aside" }, "Nothing has changed lately.");
}
