// Retakes screenshot.png: plays an outage on the page at the given address.
import { fileURLToPath } from "node:url";
import { launch, open } from "../../tests/web/chromium.js";

const SECONDS_BY_HEALTH = [
  ["up", 5],
  ["patchy", 5],
  ["down", 6],
  ["up", 7],
  ["hang", 7],
];

const browser = await launch();
const page = await open(browser, process.argv[2], {
  viewport: { width: 1200, height: 600 },
  deviceScaleFactor: 1.5,
  colorScheme: "dark",
});
for (const [health, seconds] of SECONDS_BY_HEALTH) {
  await page.click(`button[value="${health}"]`);
  await page.waitForTimeout(seconds * 1000);
}
await page.screenshot({ path: fileURLToPath(new URL("screenshot.png", import.meta.url)), fullPage: true });
await browser.close();
