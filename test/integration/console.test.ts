import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { sessionHref } from "../../src/console/lib/route.js";
import { printable } from "../../src/model/text.js";
import { acsTrail, cleanUp, scratch } from "../support/cli.js";
import { flaws, launchBrowser, settled, watchedTab } from "../support/console/browser.js";
import { startDemo } from "../support/console/demo.js";
import { markup } from "../support/console/planted.js";

let demo: Awaited<ReturnType<typeof startDemo>>;
let browser: Browser;
let tab: Awaited<ReturnType<typeof watchedTab>>;

vi.setConfig({ testTimeout: 120_000 });
beforeAll(async () => {
  [demo, browser] = await Promise.all([startDemo(), launchBrowser()]);
});
afterEach(async () => {
  await tab.context.close();
  expect(tab.complaints).toEqual([]);
});
afterAll(async () => {
  await browser?.close();
  cleanUp();
});

const at = (address: string) => new URL(address, demo.origin).href;
const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const panel = (page: Page) => page.getByRole("region", { name: "Step", exact: true });
const param = (page: Page, name: string) => new URL(page.url()).searchParams.get(name);
const soon = <T>(look: () => T | Promise<T>) => expect.poll(look, { timeout: 30_000 });

async function open(address: string) {
  tab = await watchedTab(browser, demo.origin);
  await tab.page.goto(`${at(address)}#token=${demo.token}`);
  await settled(tab.page);
  return tab.page;
}

/** Chromium logs each request that fails. Takes those out of the complaints, in a test that causes them. */
function forgiveFailedRequests() {
  const others = tab.complaints.filter((text) => !text.startsWith("Failed to load resource"));
  tab.complaints.splice(0, Number.POSITIVE_INFINITY, ...others);
}

describe("from an alert to the proof", () => {
  test("the link in an OCSF finding, Verify and Download give a bundle that verifies offline", async () => {
    const alert = demo.events.find(({ finding_info }) => finding_info?.analytic?.name === "deny_violated");
    tab = await watchedTab(browser, demo.origin);
    const { page } = tab;
    await page.goto(alert.finding_info.src_url);
    await page.getByLabel("Access token").fill(demo.token);
    expect(await flaws(page)).toEqual([]);
    await page.keyboard.press("Enter");

    await panel(page).getByText("It ran", { exact: true }).waitFor();
    await settled(page);
    const story = await panel(page).innerText();
    for (const words of ["Violated", "Deny", "deny_violated", "bold</b>"]) expect(story).toContain(words);
    for (const field of ["request", "tool", "policy", "rule", "reason", "source", "page", "lost", "host", "turn"]) {
      expect(story).toContain(printable(markup(field)));
    }

    await button(page, "Verify").click();
    await button(page, "Verify again").waitFor();
    expect(await page.locator(".answer .badge").first().innerText()).toBe("Verified");

    const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download bundle").click()]);
    expect(download.suggestedFilename()).toMatch(/^[\w-]+\.bundle$/);
    const keys = join(scratch(), "keys.json");
    writeFileSync(keys, (await acsTrail(["keys", "export", ...demo.store])).stdout);
    const bundle = ["--bundle", await download.path(), "--trust", keys];
    const checked = await acsTrail(["verify", ...bundle, ...demo.hmacKey, "--json"]);
    expect(checked.status).toBe(0);
    expect(checked.json.sessions.map(({ session_id }: any) => session_id)).toContain(demo.planted.sessionId);
  });

  test("a download says what its bundle lacks", async () => {
    const page = await open(`/sessions/${encodeURIComponent(demo.planted.sessionId)}`);
    const headers = { "acs-trail-caveats": "ledger_broken,left_out" };
    await page.route(/\/v1\/bundle\?.*partial=true/, (route) => route.fulfill({ headers, body: "{}" }));
    await button(page, "Download bundle").click();
    await page.getByRole("alert").getByText("the ledger is broken").waitFor();
    await page.getByRole("alert").getByText("are left out").waitFor();
  });

  test("a finding of the demo leads to its step, where Verify marks the first fault", async () => {
    const page = await open(`/findings?rule=signature_invalid&until=${demo.since}`);
    await page.locator("a.lead").first().click();
    await button(page, "Verify").click();
    await button(page, "Verify again").waitFor();
    expect(await page.locator(".answer .badge").first().innerText()).toBe("Broken");
    await page.getByRole("treeitem").getByText("First fault").waitFor();
    expect(await flaws(page)).toEqual([]);
  });

  test("a step's story has the approval and the input finally submitted, which is read only on a click", async () => {
    const page = await open(sessionHref(demo.planted.sessionId));
    const reads: string[] = [];
    page.on("request", (request) => request.url().includes("/v1/content") && reads.push(request.url()));
    await page.goto(at(sessionHref(demo.planted.sessionId, { step: demo.planted.asked })));
    const final = panel(page).getByRole("listitem").filter({ hasText: "Input finally submitted" });
    await final.waitFor();
    expect(await page.locator(".story > li > .row > b").allInnerTexts()).toEqual([
      "Request",
      "Decision: Ask",
      "Approval granted",
      "Input finally submitted",
      "Decision: Allow",
      "Result",
      "It ran",
    ]);
    expect(reads).toEqual([]);
    await final.getByRole("button", { name: "Show content" }).click();
    expect(await final.locator("pre").innerText()).toContain("changed\\\"'><img class=planted");
    expect(await flaws(page)).toEqual([]);
  });
});

test("every view is sound with markup in every field: light, dark, and in a narrow window", async () => {
  const { sessionId, failed } = demo.planted;
  const page = await open("/sessions?verdict=broken");
  const lists = ["/sessions", "/failures", "/findings"].map((path) => `${path}?since=${demo.since}`);
  for (const view of ["/", ...lists, sessionHref(sessionId), sessionHref(sessionId, { step: failed })]) {
    await page.goto(at(view));
    await page.emulateMedia({ colorScheme: "light" });
    expect(await flaws(page), `${view}, light`).toEqual([]);
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await flaws(page), `${view}, dark`).toEqual([]);
    await page.setViewportSize({ width: 390, height: 900 });
    expect(await flaws(page), `${view}, narrow`).toEqual([]);
    await page.setViewportSize({ width: 1440, height: 900 });
    if (view !== "/") expect(await page.locator("main").innerText(), view).toContain("<img class=planted");
  }
});

test("an outage is on the chart, says what went unguarded, and leads to its steps", async () => {
  const page = await open("/failures");
  await page.locator(".band").first().waitFor();
  expect(await flaws(page)).toEqual([]);
  expect(await page.getByRole("region", { name: "Unguarded from" }).first().innerText()).toContain("toolCall");
  await page.getByRole("link", { name: "Narrow the period to this window" }).first().click();
  await soon(() => param(page, "until")).not.toBeNull();
  await page.getByRole("region", { name: "Failed steps" }).getByRole("link").first().click();
  await panel(page)
    .getByText(/^Failure: /)
    .first()
    .waitFor();
});

describe("the waterfall", () => {
  test("keeps few rows in the document, and scrolls to a fault that is pages away", async () => {
    const page = await open(sessionHref(demo.long.sessionId));
    await button(page, "Verify").click();
    const fault = page.getByRole("treeitem").filter({ hasText: "First fault" });
    expect(await fault.innerText()).toContain(demo.long.alteredTool);
    const [row, list] = [(await fault.boundingBox())!, (await page.getByRole("tree").boundingBox())!];
    expect(row.y).toBeGreaterThan(list.y);
    expect(row.y).toBeLessThan(list.y + list.height);
    expect(await page.getByRole("treeitem").count()).toBeLessThan(60);
  });

  test("works by keyboard, and keeps its selection in the address", async () => {
    const { sessionId, denied, inChild } = demo.planted;
    const page = await open(sessionHref(sessionId));
    const cursor = page.locator(".cursor");
    const press = async (key: string, lands: string) => {
      await page.keyboard.press(key);
      await soon(() => cursor.innerText()).toContain(lands);
    };
    await page.getByRole("tree").focus();
    await press("End", "sessionEnd");
    for (const row of ["turnEnd", "subagentStop", "subagentStart"]) await press("ArrowUp", row);
    await page.keyboard.press("ArrowRight");
    await page.locator('[role=treeitem][aria-level="3"]').first().waitFor();
    for (const row of ["handshake/hello", "sessionStart", "toolCallRequest"]) await press("ArrowDown", row);
    await page.keyboard.press("Enter");
    await soon(() => param(page, "step")).toBe(inChild);

    await page.reload();
    await soon(() => page.locator('[aria-selected="true"]').getAttribute("aria-level")).toBe("3");
    await page.getByRole("tree").focus();
    await press("Home", "handshake/hello");
    for (const row of ["Ungoverned", "Violated"]) await press("n", row);
    await soon(() => param(page, "step")).toBe(denied);
    await page.keyboard.press("Escape");
    await panel(page).waitFor({ state: "detached" });
    await page.goBack();
    await soon(() => page.locator('[aria-selected="true"]').innerText()).toContain("Violated");
  });
});

test("filters, the period and the theme last, through back, forward and a reload", async () => {
  const page = await open("/sessions");
  const verdicts = async () => new Set(await page.locator("tbody td:nth-child(6)").allInnerTexts());
  await page.getByLabel("Verdict").selectOption("broken");
  await soon(verdicts).toEqual(new Set(["Broken"]));
  await page.getByLabel("Agent").fill("nobody");
  await page.keyboard.press("Enter");
  await page.getByText("No sessions match").waitFor();
  await page.goBack();
  await soon(verdicts).toEqual(new Set(["Broken"]));
  expect(await page.getByLabel("Agent").inputValue()).toBe("");
  await page.goForward();
  await page.getByText("No sessions match").waitFor();

  await page.getByLabel("Find by id").fill(demo.planted.failed);
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "<img class=planted" }).click();
  await panel(page).getByText("Failure: timeout").waitFor();

  await page.getByRole("link", { name: "Overview" }).click();
  await page.getByRole("application", { name: "Decisions." }).press("End");
  await page.locator(".reading").waitFor();
  await page.keyboard.press("Enter");
  await soon(() => param(page, "until")).not.toBeNull();

  await page.getByLabel("Theme").selectOption("dark");
  await page.reload();
  await settled(page);
  expect(await page.evaluate("getComputedStyle(document.documentElement).colorScheme")).toBe("dark");
});

describe("access", () => {
  test("the token leaves the address, reaches a new tab, and ends in both at Sign out", async () => {
    const page = await open("/findings?rule=replay");
    expect(page.url()).toBe(at("/findings?rule=replay"));
    expect(await page.evaluate("JSON.stringify(localStorage) + document.cookie")).not.toContain(demo.token);
    const second = await tab.context.newPage();
    await second.goto(at("/sessions?verdict=broken"));
    await second.getByRole("heading", { name: "Sessions", exact: true }).waitFor();
    await settled(second);
    await button(second, "Sign out").click();
    await page.getByLabel("Access token").waitFor();
  });

  test("a token that the server refuses leads back to the form, at the same address", async () => {
    tab = await watchedTab(browser, demo.origin);
    await tab.page.goto(at("/failures?class=timeout#token=acst_unknown"));
    expect(await tab.page.getByRole("alert").innerText()).toContain("does not accept that token");
    expect(tab.page.url()).toBe(at("/failures?class=timeout"));
    forgiveFailedRequests();
  });

  test("without the content right, it says why there is no bundle and no content", async () => {
    const page = await open(sessionHref(demo.planted.sessionId, { step: demo.planted.denied }));
    // The demo has one token, with every right to read.
    await page.route("**/v1/whoami", (route) => route.fulfill({ json: { name: "reader", rights: ["read"] } }));
    await page.reload();
    await page.getByText("needs a token with the content right").nth(1).waitFor();
    expect(await page.getByRole("button", { name: /bundle|content/ }).count()).toBe(0);
  });
});

test("what is missing, what is wrong and a server that has gone are each said plainly", async () => {
  const page = await open("/sessions/none");
  expect(await page.getByRole("alert").innerText()).toContain("Not found");
  await button(page, "Verify").click();
  await page.getByText("The ledger holds no step or failure under this session id").waitFor();
  await page.goto(at("/findings?since=whenever"));
  expect(await page.getByRole("alert").innerText()).toContain("whenever");
  await page.goto(at("/?since=2020-01-01&until=2020-01-02"));
  await page.getByText("No decisions in this period").waitFor();
  expect(await flaws(page)).toEqual([]);

  await demo.stop();
  await page.getByRole("link", { name: "Sessions", exact: true }).click();
  expect(await page.getByRole("alert").innerText()).toContain("The server does not answer");
  expect(await flaws(page)).toEqual([]);
  forgiveFailedRequests();
});
