import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { renameSync } from "node:fs";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { after, describe, test } from "node:test";
import { launch, open } from "../../tests/web/chromium.js";
import { call, Fleet } from "./fleet.js";

const VIEWPORTS = { desktop: { width: 1280, height: 800 }, phone: { width: 340, height: 700 } };

const browser = await launch();
after(() => browser.close());

function startFleet(t, store) {
  const fleet = new Fleet(store);
  t.after(() => fleet.close());
  return fleet;
}

/** Opens the page. It may ask nothing of another origin, and may not break its own policy. */
async function visit(t, url, options) {
  const page = await open(browser, "about:blank", options);
  const faults = [];
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  page.on(
    "console",
    (message) => /Content.Security.Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  await linkIs(page, "live");
  return page;
}

const linkIs = (page, link) => page.locator(`body[data-link="${link}"]`).waitFor();
const names = (page) => page.locator(".row .name").allTextContents();
const row = (page, name) => page.locator(".row", { has: page.getByText(name, { exact: true }) });

async function assertFits(page) {
  const tooWide = await page.evaluate(() =>
    [...document.querySelectorAll("html, #side, .card, .row")]
      .filter((box) => box.scrollWidth > box.clientWidth)
      .map((box) => box.id || box.className || box.tagName),
  );
  assert.deepEqual(tooWide, []);
}

async function startRedis(t) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const options = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", "hunter2"];
  const redis = spawn(process.env.REDIS_SERVER, options, { stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => redis.kill("SIGKILL"));
  for await (const line of createInterface(redis.stdout)) if (/ready to accept/i.test(line)) break;
  return { redis, store: `redis://:hunter2@127.0.0.1:${port}` };
}

// Most of these tests only wait for the page's next refresh, so they run side by side.
describe("the page", { concurrency: 3 }, () => {
  for (const [device, viewport] of Object.entries(VIEWPORTS)) {
    test(`shows what is open, why, the overrides and the history, on a ${device}`, async (t) => {
      const fleet = startFleet(t);
      const options = { consecutiveFailures: 2, openFor: "1h" };
      const members = [await fleet.join(["accounts", "payments"], options), await fleet.join(["payments"], options)];
      const page = await visit(t, (await fleet.serve()).url, { viewport });
      assert.deepEqual(await names(page), ["accounts", "payments"]);

      await fleet.command("set", "payments", "timeout=7s", "--for", "1h", "--note", "the bank is slow");
      for (const member of members) await call(member.get("payments"), 2, new RangeError("card 4111"));
      await row(page, "payments").getByText("Open", { exact: true }).waitFor();
      assert.deepEqual(await names(page), ["payments", "accounts"]);
      assert.match(await page.title(), /^1 open/);
      await assertFits(page);

      await row(page, "payments").click();
      await page.locator("#why").waitFor();
      const why = await page.locator("#why").innerText();
      for (const fact of [
        "consecutive_failures",
        "RangeError",
        `pid ${process.pid}`,
        "timeout=7s",
        "the bank is slow",
      ]) {
        assert.ok(why.includes(fact), `${fact} in ${why}`);
      }
      assert.match(await page.locator("#history").innerText(), /opened for 1h[\s\S]*set timeout=7s for 1h/);
      assert.doesNotMatch(await page.content(), /card 4111/);
      await assertFits(page);

      await fleet.command("set", "payments", "open_for_max=1min", "--for", "1h");
      await page.locator("#why").getByText("must not exceed open_for_max").waitFor();
      await page.getByLabel("Back to all breakers").click();
      await page.locator("#why").waitFor({ state: "hidden" });
    });

    test(`keeps hostile names and notes as text, on a ${device}`, async (t) => {
      const fleet = startFleet(t);
      const note = "</q><script>document.title = 'taken'</script>\u202e";
      const shownAs = new Map([
        ['"><img src=x onerror=alert(1)>', '"><img src=x onerror=alert(1)>'],
        ["W".repeat(256), "W".repeat(256)],
        ["__proto__", "__proto__"],
        ["a&name=b#c %41+é", "a&name=b#c %41+é"],
        ["line\nbreak\u001b[2J\u202egpj", "line\\nbreak\\u001b[2J\\u202egpj"],
      ]);
      for (const name of shownAs.keys()) await fleet.command("open", name, "--for", "1h", "--note", note, "--force");
      const page = await visit(t, (await fleet.serve()).url, { viewport });
      assert.deepEqual(await names(page), [...shownAs.values()]);
      await assertFits(page);

      for (const shown of shownAs.values()) {
        await row(page, shown).click();
        await page.locator("#why h2").getByText(shown, { exact: true }).waitFor();
        assert.equal(await page.locator("#why q").textContent(), note.replace("\u202e", "\\u202e"));
        assert.equal(await page.locator("main img, main script").count(), 0);
        await assertFits(page);
        await page.keyboard.press("Escape");
      }
    });
  }

  test("says when the server hangs or is gone, and recovers", async (t) => {
    const fleet = startFleet(t);
    await fleet.command("open", "api", "--for", "1h", "--force");
    const { server, url } = await fleet.serve();
    const page = await visit(t, url, { viewport: VIEWPORTS.phone });
    for (const [lose, restore] of [
      ["SIGSTOP", () => server.kill("SIGCONT")],
      ["SIGKILL", () => fleet.serve(new URL(url).port)],
    ]) {
      server.kill(lose);
      await linkIs(page, "lost-server");
      assert.match(await page.getByRole("alert").innerText(), /server does not answer.*What you see is from/);
      assert.deepEqual(await names(page), ["api"]);
      await assertFits(page);
      await restore();
      await linkIs(page, "live");
      assert.equal(await page.locator("#alarm").isVisible(), false);
    }
  });

  test("says when Redis is frozen, and never shows its password", async (t) => {
    const { redis, store } = await startRedis(t);
    const page = await visit(t, (await startFleet(t, store).serve()).url);
    assert.match(await page.locator("#more").innerText(), /has no breakers/);
    redis.kill("SIGSTOP");
    await linkIs(page, "lost-store");
    assert.match(await page.getByRole("alert").innerText(), /store cannot be read/);
    assert.doesNotMatch(await page.content(), /hunter2/);
    redis.kill("SIGCONT");
    await linkIs(page, "live");
  });

  test("says when the store's folder is gone", async (t) => {
    const fleet = startFleet(t);
    await fleet.command("open", "api", "--for", "1h", "--force");
    const page = await visit(t, (await fleet.serve()).url);
    renameSync(fleet.folder, `${fleet.folder}.away`);
    await linkIs(page, "lost-store");
    assert.match(await page.title(), /^No store/);
    renameSync(`${fleet.folder}.away`, fleet.folder);
    await linkIs(page, "live");
  });

  test("follows the system's light or dark scheme", async (t) => {
    const fleet = startFleet(t);
    await fleet.command("open", "api", "--for", "1h", "--force");
    const page = await visit(t, (await fleet.serve()).url);
    const hasLightText = async (colorScheme) => {
      await page.emulateMedia({ colorScheme });
      return page.evaluate(() => Number(getComputedStyle(document.body).color.match(/\d+/)[0]) > 127);
    };
    assert.deepEqual([await hasLightText("light"), await hasLightText("dark")], [false, true]);
  });

  test("caps and filters 10,000 breakers, and keeps its place on a refresh", async (t) => {
    const fleet = startFleet(t);
    await fleet.join(Array.from({ length: 10_000 }, (_, index) => `host-${String(index).padStart(4, "0")}`));
    const page = await visit(t, (await fleet.serve()).url, { viewport: VIEWPORTS.desktop });
    await page.getByText("first 200 of 10,000").waitFor();
    assert.equal((await names(page)).length, 200);

    await row(page, "host-0100").click();
    await page.locator("#why h2").getByText("host-0100").waitFor();
    const place = () =>
      page.evaluate(() => {
        const selected = document.querySelector('.row[aria-current="true"]');
        const { top } = selected.getBoundingClientRect();
        return { name: selected.firstChild.textContent, focused: selected === document.activeElement, top };
      });
    const before = await place();
    const scrolled = await page.evaluate(() => scrollY);
    await fleet.command("open", "host-9999", "--for", "1h");
    await row(page, "host-9999").waitFor();
    assert.equal((await names(page))[0], "host-9999");
    const { top, ...selected } = await place();
    assert.deepEqual(selected, { name: "host-0100", focused: true });
    assert.ok(scrolled > 0 && Math.abs(top - before.top) < 2, `the row moved from ${before.top} to ${top}`);

    await page.getByLabel("Filter by name").fill("HOST-777");
    await row(page, "host-7770").waitFor();
    assert.equal((await names(page)).length, 10);
    await page.getByLabel("Filter by name").fill("nothing");
    await page.getByText("No name matches").waitFor();
  });
});
