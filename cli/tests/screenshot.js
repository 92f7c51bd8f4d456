// Stages an outage and takes the manual's picture of the page. Usage: screenshot.js FILE [WIDTH [light|dark]]
import { launch, open } from "../../tests/web/chromium.js";
import { call, Fleet } from "./fleet.js";

const [path, width = 1180, colorScheme = "light"] = process.argv.slice(2);
const NAMES = [
  "accounts",
  "email",
  "geocoder",
  "inventory",
  "payments",
  "recommendations",
  "search",
  "shipping",
  "tax",
];

class GatewayTimeout extends Error {
  name = "GatewayTimeout";
}

const fleet = new Fleet();
const browser = await launch();
try {
  const members = [];
  while (members.length < 4) members.push(await fleet.join(NAMES, { window: "1min", openFor: "2min" }));
  const sync = async () => {
    for (const member of [...members, ...members]) await member.ready();
  };
  for (const member of members) for (const name of NAMES) await call(member.get(name), 3);
  await sync();
  await fleet.command("open", "geocoder", "--for", "1ms");
  await fleet.command("open", "email", "--for", "45min", "--note", "The provider is migrating");
  await fleet.command("set", "search", "mode=force_closed", "--for", "1h");
  await fleet.command("set", "payments", "timeout=5s", "--for", "30min", "--note", "The bank is slow tonight");
  await call(members[0].get("shipping"), 20, new GatewayTimeout());
  for (const member of members) await call(member.get("payments"), 9, new GatewayTimeout());
  await sync();

  const { url } = await fleet.serve();
  const viewport = { width: Number(width), height: 760 };
  const page = await open(browser, `${url}#name=payments`, { viewport, colorScheme, locale: "en-GB" });
  await page.locator("#why").getByText("GatewayTimeout").waitFor();
  await page.screenshot({ path });
} finally {
  await browser.close();
  await fleet.close();
}
