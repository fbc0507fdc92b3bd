import { expect, test } from "vitest";
import { loadTrust } from "../../src/app/trust.js";
import { verifyLedger } from "../../src/app/verify/ledger.js";
import { INCIDENT_NAMES, plantable } from "../../src/simulate/traffic.js";
import {
  checkingWith,
  fileOf,
  inBatches,
  KEY,
  Ledger,
  storageFaults,
  traffic,
  withDatabase,
} from "../support/ledger.js";

async function smallLedger(): Promise<Ledger> {
  const ledger = await Ledger.fresh();
  await ledger.ingest(traffic({ sessions: 2, steps: 20 }).lines);
  return ledger;
}

const planted = { sessions: 32, steps: 500, failureRate: 0.1 };
const awkward = traffic({ sessions: 12, steps: 120, key: undefined }).lines.map((line, index) => {
  const times = [
    "0001-01-01T00:00:00.001Z",
    "9999-12-31T23:59:59.999Z",
    "1969-12-31T23:59:59.9999Z",
    "2027-01-01T09:00:00.123456+05:30",
    "soon",
  ];
  const texts = ["\\u0000", "\\ud800", "😀".repeat(300), "", "\\\\N\\t\\n"];
  return line
    .replace(/"(timestamp|observed_at)":"[^"]*"/g, (_, name) => `"${name}":"${times[index % 5]}"`)
    .replace(/"(agent_id|name|policy_id|rule_id)":"[^"]*"/g, (_, name) => `"${name}":"${texts[(index >> 1) % 5]}"`)
    .replace(/"evaluation_duration_ms":\d+/, `"evaluation_duration_ms":${["-0", "1e300", "0.1"][index % 3]}`);
});
const twice = traffic({ sessions: 5, steps: 80 }).lines;

test.each([
  ["every planted incident", traffic({ ...planted, plant: INCIDENT_NAMES }).lines],
  [
    "transcripts",
    traffic({ ...planted, format: "transcript", plant: plantable({ key: KEY, format: "transcript" }) }).lines,
  ],
  ["unsigned traffic", traffic({ ...planted, key: undefined, entries: "none", plant: plantable({}) }).lines],
  ["JSON-RPC batches over several sessions", inBatches(traffic({ sessions: 8, steps: 160 }).lines)],
  ["records in reverse", traffic({ ...planted, plant: INCIDENT_NAMES }).lines.toReversed()],
  ["records sent twice", [...twice, ...twice]],
  ["awkward times and text", awkward],
])("%s: no alarm across a restart and a rotation, with any HMAC secret or none", async (_, lines) => {
  const own = await Ledger.fresh();
  const half = (lines.length >> 2) * 2;
  await own.ingest(lines.slice(0, half));
  const early = own.keptCheckpoint;
  await own.must("keys", "rotate");
  await own.ingest(lines.slice(half));
  const common = {
    sessionIds: undefined,
    checking: checkingWith(KEY.secret),
    trust: await loadTrust(own.dataDir),
    outside: [{ note: early, source: "early" }],
  };
  await withDatabase(own.url, (database) =>
    database.snapshot(async (sql) => {
      for (const secret of [KEY.secret, Buffer.alloc(32), undefined]) {
        const report = await verifyLedger(sql, { ...common, checking: checkingWith(secret) });
        expect(storageFaults(report)).toEqual([]);
        expect(report.log).toMatchObject({ signed: report.log!.batches, countersigned: true, extends: [{}] });
      }
      const { sessions } = await verifyLedger(sql, common);
      const stored = await sql.query<any>(
        "select id, verdict from ledger.sessions where verdict is not null order by key",
      );
      expect(stored.length).toBeGreaterThan(4);
      expect(sessions.map(({ session_id: id, verdict }) => ({ id, verdict }))).toEqual(stored);
      for (const { session_id: id, verdict, faults } of sessions) {
        expect((await verifyLedger(sql, { ...common, sessionIds: [id] })).sessions).toMatchObject([
          { verdict, faults },
        ]);
      }
    }),
  );
});

test("without trusted keys a ledger is unverifiable, and never verified or broken", async () => {
  const ledger = await smallLedger();
  const { status, json } = await new Ledger(ledger.url).run("verify", "--all", "--json");
  expect([status, storageFaults(json)]).toEqual([3, ["no_trusted_keys"]]);
});

test("a checkpoint that was damaged while it was copied is the user's error, and no alarm", async () => {
  const ledger = await smallLedger();
  for (const cut of [ledger.keptCheckpoint.slice(0, 1000), ledger.keptCheckpoint.replace(/[^\n]+\n$/, "")]) {
    const { status, stderr } = await ledger.run("verify", "--all", "--checkpoint", fileOf(cut));
    expect([status, stderr]).toEqual([2, expect.stringContaining("is damaged or cut short")]);
  }
});
