import { chromium } from "playwright-core";

/** Starts the Chromium that `make` found, or that the variable CHROMIUM names. */
export const launch = () => chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-quic"] });

/** Opens a page on which an uncaught error fails the test. */
export async function open(browser, url, options) {
  const page = await browser.newPage(options);
  page.on("pageerror", (error) =>
    process.nextTick(() => {
      throw error;
    }),
  );
  await page.goto(url);
  return page;
}
