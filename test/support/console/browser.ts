import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { type Browser, chromium, type Page } from "playwright-core";

const OFF_THE_NETWORK = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export function launchBrowser(): Promise<Browser> {
  const onPath = process.env.PATH?.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.ACS_TRAIL_TEST_CHROMIUM ?? onPath?.find(existsSync);
  if (!executablePath) throw new Error("Install chromium, or set ACS_TRAIL_TEST_CHROMIUM to its path.");
  return chromium.launch({ executablePath, args: OFF_THE_NETWORK });
}

/** A new browser profile. `complaints` gathers its errors, CSP violations, dialogs and requests to other origins. */
export async function watchedTab(browser: Browser, origin: string) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 } });
  const complaints: string[] = [];
  // Chromium logs each violation of the content security policy as an error.
  context.on("console", (message) => ["error", "warning"].includes(message.type()) && complaints.push(message.text()));
  context.on("weberror", (error) => complaints.push(String(error.error())));
  context.on("request", (request) => new URL(request.url()).origin !== origin && complaints.push(request.url()));
  context.on("dialog", (dialog) => {
    complaints.push(`dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  return { context, page: await context.newPage(), complaints };
}

/** Waits until the view is there and nothing on it is loading. */
export const settled = (page: Page) =>
  page.waitForSelector("body:has(h1, .state):not(:has(.spinner))", { state: "attached" });

/** What is wrong with the page as it stands, in words. */
export async function flaws(page: Page): Promise<string[]> {
  await settled(page);
  // The page's policy refuses a script element, but not what the browser's own debugger evaluates.
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  const { violations }: axe.AxeResults = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
  const text = await page.locator("body").innerText();
  const checks = {
    "planted markup became an element": (await page.locator(".planted").count()) > 0,
    "a control character or direction mark is not escaped": ["\u202e", "\u001b"].some((mark) => text.includes(mark)),
    "the page is wider than the window": await page.evaluate("document.documentElement.scrollWidth > innerWidth"),
    'it says "enforced"': /enforced/i.test(text),
    "it shows a value that is missing": /\b(undefined|NaN|Invalid Date)\b/.test(text),
  };
  return [
    ...violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .map(({ id, nodes }) => `${id}: ${nodes[0]?.html} ${nodes[0]?.failureSummary}`),
    ...Object.entries(checks).flatMap(([flaw, isFound]) => (isFound ? [flaw] : [])),
  ];
}
