import { checkInBrowser } from "./browser-checks.js";
import { launch, open } from "./chromium.js";

const chromium = await launch();
await checkInBrowser({ open: (url) => open(chromium, url), close: () => chromium.close() });
