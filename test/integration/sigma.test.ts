import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { generateSearches, SEARCHES } from "../../dashboards/sigma/searches.js";
import { migrate } from "../../src/ledger/migrate.js";
import { recordNotice } from "../../src/ledger/notices.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { fileOf, KEY, Ledger, traffic, withDatabase } from "../support/ledger.js";
import { startOpenSearch } from "../support/services.js";

const CALL = "steps/toolCallRequest";
const call = { tool: { name: "shell" }, arguments: {} };

function scripted(seed: string, script: (session: SessionBuilder) => void) {
  const session = new SessionBuilder({ seed, key: KEY });
  session.hello();
  session.start();
  script(session);
  session.end();
  return { id: session.sessionId, lines: session.records.map((record) => JSON.stringify(record)) };
}

const denies = (count: number, latencyMs: number) => (session: SessionBuilder) => {
  for (let n = 0; n < count; n++) session.send(CALL, call, { decision: "deny", latencyMs });
};
const ask = (timeout_disposition: string) => (session: SessionBuilder) => {
  const ask_details = {
    approver: { type: "human", id: "on-call" },
    question: "May it?",
    timeout_seconds: 60,
    timeout_disposition,
  };
  session.send(CALL, call, { decision: "ask", result: { ask_details } });
};

const clean = [
  traffic({ sessions: 30, steps: 1500, seed: "clean" }),
  scripted("nine", denies(9, 1000)),
  scripted("slow", denies(12, 120_000)),
  scripted("strict", ask("deny")),
];
const planted = traffic({
  sessions: 14,
  steps: 600,
  plant: [
    "fail_open",
    "fail_closed",
    "deny_violated",
    "tampered_decision",
    "rejected_replay",
    "forged_request",
    "approval_input_changed",
    "unguarded_session",
    "skill_digest_mismatch",
    "compaction_laundering",
  ],
});
const burst = scripted("burst", denies(10, 1000));
const lenient = scripted("lenient", ask("allow"));
const answeredTwice = scripted("twice", (session) => session.deliver(session.send(CALL, call).record.request));
const { incidents } = planted;

let search: Awaited<ReturnType<typeof startOpenSearch>>;

beforeAll(async () => {
  search = await startOpenSearch();
  const dirty = [...clean, planted, burst, lenient, answeredTwice];
  for (const [index, parts] of Object.entries({ clean, dirty })) {
    const config = fileOf(JSON.stringify({ sinks: { siem: { type: "opensearch", url: search.url, index } } }));
    const ledger = await Ledger.fresh();
    const name = index === "dirty" ? "offsets_expired" : "source_quiet";
    await withDatabase(ledger.url, async (database) => {
      await migrate(database);
      await recordNotice(database, { id: name, name, severity: "high", message: "An alarm.", details: {} });
    });
    await ledger.ingest(
      parts.flatMap(({ lines }) => lines),
      "--config",
      config,
    );
  }
  await fetch(`${search.url}/_refresh`, { method: "POST" });
});

afterAll(() => search?.remove());

async function sessionsFound(rule: string, index: string): Promise<string[]> {
  const response = await fetch(`${search.url}/${index}-*/_search?allow_no_indices=false`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: readFileSync(join(SEARCHES, "opensearch", `${rule}.json`)),
  });
  const { hits, aggregations, error }: any = await response.json();
  expect(error).toBeUndefined();
  const ids =
    aggregations?.groups.buckets.map(({ key }) => key) ??
    hits.hits.map(({ _source }) => _source.unmapped.acs.notice ?? _source.unmapped.acs.ledger.session_id);
  return [...new Set<string>(ids)].sort();
}

const EXPECTED = {
  "approval-input-changed": [incidents.approval_input_changed!.sessionId],
  "approval-times-out-to-allow": [lenient.id],
  "broken-chain": [incidents.tampered_decision!.sessionId],
  "burst-of-denies": [burst.id],
  "fail-open-bypass": [incidents.fail_open!.sessionId, incidents.unguarded_session!.sessionId],
  "records-lost": ["offsets_expired"],
  replay: [incidents.rejected_replay!.sessionId, answeredTwice.id],
  "unguarded-session": [incidents.unguarded_session!.sessionId],
  "untrusted-context": [incidents.skill_digest_mismatch!.sessionId, incidents.compaction_laundering!.sessionId],
  "violated-deny": [incidents.deny_violated!.sessionId],
};

test.each(Object.entries(EXPECTED))("%s finds its incident, and nothing in clean traffic", async (rule, sessions) => {
  expect(await sessionsFound(rule, "clean")).toEqual([]);
  expect(await sessionsFound(rule, "dirty")).toEqual(sessions.toSorted());
});

test("the committed searches are those that the rules give: npx tsx dashboards/sigma/generate.ts", async () => {
  const paths = readdirSync(SEARCHES).flatMap((backend) =>
    readdirSync(join(SEARCHES, backend)).map((file) => `${backend}/${file}`),
  );
  const committed = new Map(paths.map((path) => [path, readFileSync(join(SEARCHES, path), "utf8")]));
  expect(committed).toEqual(await generateSearches());
  expect(committed.size).toBe(2 * Object.keys(EXPECTED).length);
});
