import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { apiClient } from "../support/api.js";
import { acsTrail, scratch } from "../support/cli.js";
import { report, serve } from "../support/http.js";
import { fileOf, traffic } from "../support/ledger.js";

const PATIENTLY = { timeout: 60_000, interval: 200 };

test("serve on the embedded store finds a port, takes new tokens while it runs, and ingests while it is read", async () => {
  // Another test's worker may have the port for a while, and let go of it just before this one starts.
  const occupier = createServer();
  const occupy = () => once(occupier.listen(8780, "127.0.0.1"), "listening");
  await vi.waitFor(occupy, { timeout: 120_000, interval: 20 }).catch(() => {});
  onTestFinished(() => void occupier.close());

  const store = ["--data-dir", scratch()];
  const [first, second] = ["first", "second"].map((seed) => traffic({ seed, sessions: 1, steps: 30, key: undefined }));
  const log = fileOf(first.lines);
  const worker = await serve([...store, "--follow", log]);
  expect(worker.url).toMatch(/^http:\/\/127\.0\.0\.1:(?!8780$)/);
  expect(worker.log()).toContain("Port 8780 is taken");

  const create = (...args: string[]) => acsTrail(["tokens", "create", "analyst", ...args, ...store]);
  expect((await create()).stderr).toMatch(/needs --database-url.*--rights read/);
  expect((await create("--rights", "read,write")).stderr).toContain("The rights are");
  const token = (await create("--rights", "content,read")).stdout.trim();
  const api = await apiClient(worker.url, token);
  expect(await api.get("whoami")).toEqual({ name: "analyst", rights: ["read", "content"] });
  expect((await worker.post(token, report())).status).toBe(403);

  const anchorOf = async (session: string) => {
    const { coverage, steps } = (await api.get("verification", { session })).session;
    return steps === 30 && coverage.anchored === coverage.records;
  };
  await expect.poll(() => anchorOf(first.ids[0]), PATIENTLY).toBe(true);
  let reading = true;
  const readers = ["verification", "bundle", "session/steps", "session"].map(async (path) => {
    while (reading) await api.get(path, { session: first.ids[0] });
  });
  appendFileSync(log, `${second.lines.join("\n")}\n`);
  await expect.poll(() => anchorOf(second.ids[0]), PATIENTLY).toBe(true);
  reading = false;
  await Promise.all(readers);

  expect((await acsTrail(["tokens", "revoke", "analyst", ...store])).status).toBe(0);
  await expect.poll(async () => (await api.ask("whoami")).status, PATIENTLY).toBe(401);
  expect(await worker.stop()).toBe(0);
});
