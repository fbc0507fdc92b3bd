// Makes the store and the bundle that every later release must open and verify: npx tsx scripts/make-fixtures.ts [v1]
// Once a folder has been released, never make it again. Add the next one.
import { copyFile, mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { bundleLines } from "../src/app/bundle.js";
import { erase } from "../src/app/custody/erase.js";
import { expire } from "../src/app/custody/expire.js";
import { planErasure } from "../src/app/custody/plan.js";
import { importFiles } from "../src/app/import-files.js";
import { loadTrust } from "../src/app/trust.js";
import { Keyring } from "../src/audit/check/keyring.js";
import { formatTrust } from "../src/evidence/trust.js";
import { setHolds } from "../src/ledger/custody.js";
import { openEmbedded } from "../src/ledger/embedded.js";
import { migrate } from "../src/ledger/migrate.js";
import { recordNotice } from "../src/ledger/notices.js";
import { simulateSessions } from "../src/simulate/traffic.js";
import { dump } from "./fixtures/dump.js";

const version = process.argv[2] ?? "v1";
if (!/^v\d+$/.test(version)) throw new Error("The folder's name must look like v1.");
const folder = fileURLToPath(new URL(`../test/fixtures/${version}`, import.meta.url));
const key = { id: "test", secret: Buffer.from("a throwaway secret, for the fixtures alone") };
const warrant = { reason: "A fixture.", by: "make-fixtures" };
const log = { info() {}, warn: console.warn, error: console.error };
const dataDir = await mkdtemp(join(tmpdir(), "acs-trail-fixtures-"));
// Records name their file, so it has a relative path.
process.chdir(dataDir);
const database = await openEmbedded(undefined);
const asFile = (lines: string[]) => lines.map((line) => `${line}\n`).join("");

function session(seed: string, options: Parameters<typeof simulateSessions>[0] = {}) {
  const [first] = simulateSessions({ seed, key, sessions: 1, steps: 12, failureRate: 0, ...options });
  if (!first) throw new Error("no session was simulated");
  return first;
}

async function ingest(lines: string[], daysAgo = 0): Promise<void> {
  const file = "input.jsonl";
  await writeFile(file, asFile(lines));
  const { now } = Date;
  Date.now = () => now() - daysAgo * 86_400_000;
  await importFiles(lines.length > 0 ? [file] : [], {
    database,
    checking: { keyring: new Keyring({ secrets: new Map([[key.id, [key.secret]]]) }), policy: {} },
    patience: { graceMs: 60_000, idleMs: 900_000 },
    sinks: [],
    anchoring: { dataDir, file: join(dataDir, "checkpoint"), sendEveryMs: 60_000 },
    log,
    onQuarantined() {},
  });
  Date.now = now;
}

const [expired, erased, open, later] = [session("expired"), session("erased"), session("open"), session("later")];
const held = session("held", { plant: ["deny_violated"], steps: 20 });
const transcript = session("transcript", { format: "transcript" });
const half = open.lines.length >> 1;

await migrate(database);
await ingest(expired.lines, 10);
await ingest([...held.lines, ...erased.lines, ...open.lines.slice(0, half), "not JSON", `of ${erased.sessionId}`]);
await ingest(transcript.lines);
await setHolds(database, [held.sessionId], true, warrant);
const request = { sessionIds: [erased.sessionId], subagents: false, shared: false };
await erase(database, await database.snapshot((sql) => planErasure(sql, request)), warrant);
await expire(database, { days: 5, ignoredSinks: [], includeActive: false, dryRun: false, by: warrant.by });
await recordNotice(database, {
  id: "fixture",
  name: "content_read",
  severity: "informational",
  message: "Content was read.",
  sessionId: held.sessionId,
  details: {},
});
await ingest([]);

const bundle: string[] = [];
await database.snapshot(async (sql) => {
  for await (const line of bundleLines(sql, held.sessionId, false, log)) bundle.push(JSON.stringify(line));
});
const trust = await loadTrust(dataDir);
if (!trust) throw new Error("the ledger has no keys");
const expected = {
  verdicts: {
    [expired.sessionId]: "expired",
    [erased.sessionId]: "erased",
    [held.sessionId]: "verified",
    [transcript.sessionId]: "verified",
    [open.sessionId]: "incomplete",
  },
  after_more: { [open.sessionId]: "verified", [later.sessionId]: "verified" },
  held: held.sessionId,
};

await rm(folder, { recursive: true, force: true });
await mkdir(folder, { recursive: true });
for (const name of ["keys.json", "checkpoint"]) await copyFile(join(dataDir, name), join(folder, name));
for (const [name, content] of Object.entries({
  "store.json.gz": await dump(database),
  "session.bundle": asFile(bundle),
  "keys.pub.json": formatTrust(trust),
  "hmac.key": key.secret,
  "more.jsonl": asFile([...open.lines.slice(half), ...later.lines, ...erased.lines.slice(1, 3)]),
  "expected.json": asFile([JSON.stringify(expected, null, 2)]),
})) {
  await writeFile(join(folder, name), content);
}
await database.close();
await rm(dataDir, { recursive: true });
console.log(`Wrote ${folder}.`);
