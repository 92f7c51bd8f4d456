// Tests examples/browser against its real server. The page's clock moves only when a test moves it.
import assert from "node:assert/strict";
import { once } from "node:events";
import { after, test } from "node:test";
import { launch, open } from "./chromium.js";
import { start } from "./example.js";

const CALL_INTERVAL_MS = 125;
const POLL_INTERVAL_MS = 500;
const WIDTHS = [320, 375, 520, 900, 1280];

const browser = await launch();
after(() => browser.close());

/** Starts the example, and opens the root of its server. `prepare` gets the page before it loads. */
async function visit(t, prepare) {
  const { child, nextLine } = start(t, "browser/serve.mjs");
  const root = new URL("/", await nextLine());
  const page = await open(browser, "about:blank", { viewport: { width: 375, height: 700 }, reducedMotion: "reduce" });
  t.after(() => page.close());
  await page.clock.install({ time: 0 });
  await page.clock.pauseAt("2030-01-01");
  await page.addInitScript(() => {
    const EVERY_CHANGE = { subtree: true, childList: true, attributes: true };
    /** Waits without a timer, since the timers are stopped. */
    globalThis.until = async (isDone) => {
      while (!isDone()) {
        await new Promise((resolve) =>
          new MutationObserver((_, observer) => resolve(observer.disconnect())).observe(document, EVERY_CHANGE),
        );
      }
    };
  });
  await prepare?.(page);
  await page.goto(root.href);
  return { page, child, control: async (path) => (await fetch(new URL(`control/${path}`, root))).json() };
}

const text = (page, id) => page.innerText(`#${id}`);
const shownHealth = (page) =>
  page.evaluate(() => [
    document.getElementById("health").textContent,
    ...[...document.querySelectorAll('[aria-pressed="true"]')].map(({ value }) => value),
  ]);
const healthBecomes = (page, label) =>
  page.evaluate((label) => until(() => document.getElementById("health").textContent === label), label);

async function choose(page, label) {
  await page.getByRole("button", { name: label }).dispatchEvent("click");
  await healthBecomes(page, label);
}

/** Lets the page make one call after `ms`, waits for its outcome unless the server hangs, and gives the text of `id`. */
async function step(page, id = "state", ms = CALL_INTERVAL_MS) {
  await page.clock.fastForward(ms);
  return page.evaluate(async (id) => {
    const isAwaited = 'body:not(:has([data-health="hang"])) [data-outcome="pending"]:not([data-seen])';
    await until(() => !document.querySelector(isAwaited));
    for (const bar of document.querySelectorAll('[data-outcome="pending"]')) bar.dataset.seen = "";
    return document.getElementById(id).textContent;
  }, id);
}

/** Returns how many calls it took until `id` read `wanted`. */
async function callsUntil(page, id, wanted, ms) {
  for (let calls = 1; calls <= 100; calls++) if ((await step(page, id, ms)) === wanted) return calls;
  assert.fail(`#${id} never read ${wanted}`);
}

test("the fixed rules do what the page says, and the totals match the server's count", async (t) => {
  const { page, control } = await visit(t);
  assert.match(await page.innerText("header"), /circuit breaker/);
  assert.match(await text(page, "rules"), /ten or more failures in a row.*every 3 s/);
  await callsUntil(page, "ok", "2");
  await choose(page, "Down");
  assert.equal(await callsUntil(page, "state", "Open"), 10);
  assert.equal(await text(page, "meaning"), "Ten or more failed in a row.\nNext probe in 3.0 s.");
  await choose(page, "Healthy");
  assert.equal(await step(page, "state", 2500), "Open");
  assert.equal(await callsUntil(page, "state", "Closed"), 4);
  assert.deepEqual(await page.locator("#state-track .band").allTextContents(), [
    "Closed",
    "Open",
    "Half-open",
    "Closed",
  ]);
  assert.equal(await page.locator(".probe").count(), 1);
  assert.equal((await control("stats")).requests, 13);

  // The chart forgets after 30 seconds. The totals do not, and their heading says so.
  await step(page, "state", 31_000);
  await page.clock.runFor(20);
  assert.equal(await page.locator("#chart .call").count(), 1);
  assert.match(
    await text(page, "totals"),
    /^Totals since the page loaded\s+Requests the server was spared\s+4\s+Succeeded\s+4\s+Failed\s+10\s/i,
  );
});

test("the adaptive preset bears a patchy server, and opens and recovers in an outage and in a hang", async (t) => {
  const { page } = await visit(t);
  await page.getByRole("switch").dispatchEvent("click");
  assert.match(await text(page, "rules"), /far more failures than this server usually has, or calls that hang/);
  assert.doesNotMatch(await text(page, "rules"), /in a row/);
  await choose(page, "Patchy");
  for (let calls = 0; calls < 12; calls++) assert.equal(await step(page), "Closed");
  await choose(page, "Down");
  assert.ok((await callsUntil(page, "state", "Open")) < 10, "it opens before the fixed rules would");
  assert.match(await text(page, "meaning"), /^Far more failed than usual/);
  await choose(page, "Healthy");
  assert.ok((await callsUntil(page, "state", "Closed")) < 8, "it closes within a second");
  await choose(page, "Hanging");
  await callsUntil(page, "state", "Open");
  await choose(page, "Healthy");
  await callsUntil(page, "state", "Closed");
});

test("the header's code, as copied, has the options that the page uses", async (t) => {
  const { page } = await visit(t);
  for (const rules of ["fixed", "adaptive"]) {
    const [copied, used] = await page.evaluate(async (rules) => {
      getSelection().selectAllChildren(document.getElementById("code"));
      const run = new Function("wrapFetch", `${getSelection()}; return guardedFetch;`);
      return [run((options) => options), (await import("./breaker.js")).OPTIONS[rules]];
    }, rules);
    assert.deepEqual(copied, used);
    await page.getByRole("switch").dispatchEvent("click");
  }
});

test("the health shown is the server's own, or says that it is not known", async (t) => {
  const held = [];
  const { page, child, control } = await visit(t, (page) => page.route("**/control/**", (route) => held.push(route)));
  assert.deepEqual(await shownHealth(page), ["Unknown"], "before the first answer");
  while (!held.length) await shownHealth(page);
  await held[0].abort();
  await healthBecomes(page, "Unreachable");
  assert.deepEqual(await shownHealth(page), ["Unreachable"], "after a failed first request");

  await page.getByRole("button", { name: "Down" }).dispatchEvent("click");
  assert.deepEqual(await shownHealth(page), ["Unreachable"], "while a choice is on its way");
  while (held.length < 2) await shownHealth(page);
  await held[1].abort();
  await page.unrouteAll();
  await callsUntil(page, "health", "Healthy", POLL_INTERVAL_MS);
  assert.deepEqual(await shownHealth(page), ["Healthy", "up"], "after the choice was lost");

  await control("health/patchy");
  await callsUntil(page, "health", "Patchy", POLL_INTERVAL_MS);
  assert.deepEqual(await shownHealth(page), ["Patchy", "patchy"], "after another client's choice");

  await page.route("**/control/**", () => {});
  await callsUntil(page, "health", "Unreachable", POLL_INTERVAL_MS);
  assert.deepEqual(await shownHealth(page), ["Unreachable"], "when no answer comes");
  await page.unrouteAll();
  await callsUntil(page, "health", "Patchy", POLL_INTERVAL_MS);

  child.kill();
  await once(child, "exit");
  await callsUntil(page, "health", "Unreachable", POLL_INTERVAL_MS);
  assert.deepEqual(await shownHealth(page), ["Unreachable"], "after the server stopped");
});

/** Runs in the page. Gives the place of each control, and the texts that are cut short or printed over another. */
function measure() {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const controls = all("button, input").map((control) => control.getBoundingClientRect().toJSON());
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const labels = all("#timeline span:not(.scale), #state, #meaning, #health, button b, dt, dd")
    .map((element) => {
      const range = new Range();
      range.selectNodeContents(element);
      const frame = element.closest(".band, button, .card").getBoundingClientRect();
      return { text: element.textContent, box: range.getBoundingClientRect(), frame };
    })
    .filter(({ box, frame }) => overlap(box, frame));
  const faults = labels.filter(
    ({ box, frame }) => box.right > frame.right || labels.some((other) => other.box !== box && overlap(other.box, box)),
  );
  const sideways = document.documentElement.scrollWidth > innerWidth;
  return { controls, faults: faults.map(({ text }) => text), sideways };
}

test("no control moves and no label overprints, at any width or in any state", async (t) => {
  const { page, child } = await visit(t);
  const expected = {};
  async function check(when) {
    for (const width of WIDTHS) {
      await page.setViewportSize({ width, height: 700 });
      const found = await page.evaluate(measure);
      expected[width] ??= { controls: found.controls, faults: [], sideways: false };
      assert.deepEqual(found, expected[width], `${when}, at ${width} px`);
    }
  }
  assert.equal(await text(page, "state"), "Starting");
  await check("before the first call");
  await step(page);
  await check("closed");
  await page.getByRole("switch").dispatchEvent("click");
  await choose(page, "Resetting");
  await callsUntil(page, "state", "Open");
  await check("open");
  // Bands of many lengths, and probes close together.
  for (const seconds of [1, 2, 4, 6, 8]) await step(page, "state", seconds * 1000);
  await choose(page, "Hanging");
  await callsUntil(page, "state", "Half-open", 500);
  await check("half-open");
  assert.equal(await page.$eval(".probe", (bar) => getComputedStyle(bar, "::after").content), '""');
  child.kill();
  await callsUntil(page, "health", "Unreachable", POLL_INTERVAL_MS);
  await check("unreachable");
});

test("the keyboard reaches every control, and the chart and the choices show in every colour scheme", async (t) => {
  const { page } = await visit(t);
  await callsUntil(page, "ok", "1");
  const focused = [];
  for (let presses = 0; presses < 7; presses++) {
    await page.keyboard.press("Tab");
    focused.push(await page.$eval(":focus", (it) => `${it.id || it.value} ${getComputedStyle(it).outlineStyle}`));
    if (presses === 0 || presses === 3) await page.keyboard.press("Space");
  }
  const controls = ["adaptive", "up", "patchy", "down", "limited", "hang", "reset"];
  assert.deepEqual(
    focused,
    controls.map((name) => `${name} solid`),
  );
  await healthBecomes(page, "Down");
  assert.match(await text(page, "code"), /"adaptive"/);
  await callsUntil(page, "state", "Open");
  await callsUntil(page, "rejected", "1");

  const cards = new Set();
  for (const forcedColors of ["none", "active"]) {
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ forcedColors, colorScheme });
      const { fills, knob } = await page.evaluate(() => {
        const style = (selector) => getComputedStyle(document.querySelector(selector));
        const bars = ["ok", "failed", "rejected"].map((outcome) => `.call[data-outcome="${outcome}"]`);
        const parts = ["#chart", '[aria-pressed="true"]', '[data-band="open"]', ...bars];
        return { fills: parts.map((part) => style(part).backgroundColor), knob: style("#adaptive").backgroundImage };
      });
      assert.equal(new Set(fills).size, fills.length, `${colorScheme}, forced colours ${forcedColors}: ${fills}`);
      assert.notEqual(knob, "none");
      if (forcedColors === "none") cards.add(fills[0]);
    }
  }
  assert.equal(cards.size, 2, "light and dark differ");
});
