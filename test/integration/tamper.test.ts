import { beforeAll, describe, expect, test } from "vitest";
import { entryContent, entryHash } from "../../src/acs/chain.js";
import { deriveSessionKey } from "../../src/acs/hmac.js";
import { signEnvelope } from "../../src/acs/sign.js";
import { loadTrust } from "../../src/app/trust.js";
import { type LedgerQuestion, verifyLedger } from "../../src/app/verify/ledger.js";
import { exitStatus, type Report } from "../../src/app/verify/report.js";
import type { Trust } from "../../src/evidence/trust.js";
import { isBadData, type Sql } from "../../src/ledger/database.js";
import { recordNotice } from "../../src/ledger/notices.js";
import { acsTrail } from "../support/cli.js";
import {
  editBlocks,
  isFinding,
  rebuildLog,
  removeSession,
  rewriteSession,
  type Stored,
  signWithAnotherKey,
  withoutRecord,
} from "../support/forger.js";
import {
  checkingWith,
  copyDatabase,
  fileOf,
  KEY,
  Ledger,
  query,
  storageFaults,
  traffic,
  withDatabase,
} from "../support/ledger.js";

const honest = traffic({ sessions: 4, steps: 60, plant: ["deny_violated", "unreadable_record"] });
const { sessionId: victim, requestId: denied } = honest.incidents.deny_violated!;
const bystander = honest.ids.find((id) => id !== victim)!;
const lateReport = JSON.stringify({
  session_id: victim,
  request_id: denied,
  failure: { class: "timeout", posture: "fail_open", reported_by: "observed_agent" },
});
const OF_VICTIM = `session_key = (select key from ledger.sessions where id = '${victim}')`;

let ledger: Ledger;
let backup: string;
let trust: Trust;

beforeAll(async () => {
  ledger = await Ledger.fresh();
  // A step that comes late raises a finding and then retracts it.
  const own = honest.linesOf(victim);
  const early = [...own.slice(0, 2), own[3]!, ...honest.linesOf(bystander).slice(0, 3)];
  await ledger.ingest(early);
  await ledger.ingest(honest.lines.filter((line) => !early.includes(line)));
  backup = await copyDatabase(ledger.url);
  const notice = { id: "read", name: "content_read", severity: "informational", sessionId: victim } as const;
  await withDatabase(ledger.url, (database) => recordNotice(database, { ...notice, message: "Read.", details: {} }));
  await ledger.ingest([lateReport]);
  trust = (await loadTrust(ledger.dataDir))!;
});

const ask = (sql: Sql, question: Partial<LedgerQuestion> = {}) =>
  verifyLedger(sql, { sessionIds: undefined, checking: checkingWith(KEY.secret), trust, outside: [], ...question });

/** The exit status and the first fault in the storage. */
const outcome = (report: Report) => [exitStatus(report, ["anchor"]), ...storageFaults(report).slice(0, 1)].join(" ");

type Tamper = (sql: Sql) => Promise<unknown>;
const script =
  (text: string): Tamper =>
  (sql) =>
    sql.script(text);

async function tampered(tamper: Tamper): Promise<string> {
  const url = await copyDatabase(ledger.url);
  await withDatabase(url, (database) => database.transaction(tamper));
  return url;
}

const isDenial = ({ text }: Stored) => text.includes(denied) && text.includes('"decision":"deny"');
const changed = (record: Stored, text = record.text): Stored => ({ ...record, text, location: undefined });
const allowed = (text: string) => text.replace('"decision":"deny"', '"decision":"allow"');

/** As the Guardian could: the denied step goes, and the chain and every HMAC after it are made anew. */
function rewrittenHistory(records: Stored[]): Stored[] {
  const key = deriveSessionKey(KEY.secret, victim);
  const forged = new Map<string, string>();
  let head = "";
  for (const line of honest.linesOf(victim).filter((one) => !one.includes(denied))) {
    const exchange = JSON.parse(line);
    for (const entry of exchange.entries ?? []) {
      if (head) entry.previous_hash = head;
      head = entryHash(entryContent(entry), head);
      entry.entry_hash = head;
      exchange.response.result.chain_hash = head;
    }
    forged.set(line, JSON.stringify({ ...exchange, response: signEnvelope(exchange.response, key, KEY.id) }));
  }
  return records.flatMap((record) => {
    if (record.text === lateReport || isFinding(record)) return record;
    return forged.has(record.text) ? changed(record, forged.get(record.text)) : [];
  });
}

const EDITS: [name: string, edit: (records: Stored[]) => Stored[], fault: string][] = [
  [
    "a deny turned to allow",
    (all) => all.map((one) => (isDenial(one) ? changed(one, allowed(one.text)) : one)),
    "anchor_mismatch",
  ],
  ["a record removed", (all) => all.filter((one) => !isDenial(one)), "anchor_mismatch"],
  ["a record added", (all) => all.toSpliced(1, 0, changed(all[0]!, lateReport)), "anchor_mismatch"],
  ["two records swapped", ([first, second, ...rest]) => [second!, first!, ...rest], "anchor_mismatch"],
  [
    "a time of receipt changed",
    ([first, ...rest]) => [
      { ...changed(first!), header: first!.header.replace(/"received_at":\d+/, '"received_at":1') },
      ...rest,
    ],
    "anchor_mismatch",
  ],
  ["the tail cut within a batch", (all) => all.slice(0, all.findIndex(isDenial)), "anchor_mismatch"],
  ["the tail cut between batches", (all) => all.filter(({ batch }) => batch === all[0]!.batch), "anchor_missing"],
  [
    "a failure report after sessionEnd cut off",
    (all) =>
      all.slice(
        0,
        all.findIndex(({ text }) => text === lateReport),
      ),
    "anchor_missing",
  ],
  ["a finding removed, with its record", (all) => all.filter((one) => !isFinding(one)), "anchor_mismatch"],
  ["the history rewritten with valid HMACs and hashes", rewrittenHistory, "anchor_mismatch"],
];

const forgedLog = async (sql: Sql) => {
  await rewriteSession(sql, victim, rewrittenHistory);
  return rebuildLog(sql);
};
const NO_CHECKPOINTS = "update ledger.log_head set note = null; delete from ledger.checkpoints";

/** What `--all` gives, and what `--session` gives if that differs. */
const MATRIX: [name: string, tamper: Tamper, all: string, session?: string][] = [
  ["nothing", script("select"), "0"],
  [
    "nothing, by the forger's own tools",
    (sql) => rewriteSession(sql, victim, (all) => all).then(() => rebuildLog(sql)),
    "0",
  ],
  [
    "a deny turned to allow in the bytes alone",
    (sql) => editBlocks(sql, (frame) => (frame.includes(denied) ? allowed(frame) : frame)),
    "1 record_altered",
  ],
  [
    "a deny turned to allow in a derived row alone",
    script(
      `update ledger.steps set kind = (select min(kind) from acs.kinds where decision = 'allow') where pair = '${denied}'`,
    ),
    "1 derived_mismatch",
  ],
  ["a step's row removed", script(`delete from ledger.steps where pair = '${denied}'`), "1 derived_mismatch"],
  [
    "a step's row added",
    script(
      `create temp table s as select * from ledger.steps where pair = '${denied}'; update s set attempt = 1; insert into ledger.steps table s`,
    ),
    "1 derived_mismatch",
  ],
  ["a record's row removed", script(withoutRecord(2, OF_VICTIM)), "1 record_missing"],
  [
    "bytes added to a run of records",
    script(`update ledger.trails set entries = entries || '\\x01'::bytea where first = 1 and ${OF_VICTIM}`),
    "1 record_missing",
  ],
  [
    "an empty run of records added",
    script(
      `insert into ledger.trails select session_key, batch, 100000, null, null, '' from ledger.trails where first = 1 and ${OF_VICTIM}`,
    ),
    "1 record_missing",
  ],
  ["the blocks removed", script("truncate ledger.blocks"), "1 record_missing"],
  ["a finding's row removed", script(`delete from ledger.findings where ${OF_VICTIM}`), "1 finding_altered"],
  ...EDITS.flatMap(([name, edit, fault]): typeof MATRIX => [
    [`${name}, and the session repaired`, (sql) => rewriteSession(sql, victim, edit), `1 ${fault}`],
    [
      `${name}, and the log rebuilt`,
      (sql) => rewriteSession(sql, victim, edit).then(() => rebuildLog(sql)),
      "1 log_altered",
    ],
  ]),
  ["a whole session removed", (sql) => removeSession(sql, victim), "1 session_removed"],
  [
    "a whole session removed, and the log rebuilt",
    (sql) => removeSession(sql, victim).then(() => rebuildLog(sql)),
    "1 log_altered",
  ],
  [
    "the tree rebuilt and signed with another key",
    async (sql) => signWithAnotherKey(sql, await forgedLog(sql)),
    "1 checkpoint_invalid",
  ],
  [
    "the same under another origin",
    async (sql) => signWithAnotherKey(sql, await forgedLog(sql), "elsewhere"),
    "1 checkpoint_invalid",
  ],
  [
    "the tree rebuilt, and the checkpoints deleted",
    (sql) => forgedLog(sql).then(() => sql.script(NO_CHECKPOINTS)),
    "3 unanchored",
  ],
  ["the checkpoints deleted", script(NO_CHECKPOINTS), "3 unanchored"],
  ["the checkpoint's row deleted", script("delete from ledger.log_head"), "1 log_altered"],
  [
    "the countersignature stripped",
    script("update ledger.log_head set note = regexp_replace(note, '[^\\n]+\\n$', '')"),
    "1 checkpoint_invalid",
  ],
  ["a table dropped", script("drop table ledger.findings cascade"), "1 log_altered"],
  [
    "the last batch removed",
    script("delete from ledger.batches where seq = (select max(seq) from ledger.batches)"),
    "1 log_altered",
  ],
  [
    "two sessions' ids swapped",
    script(
      `update ledger.sessions set id = 'x' where id = '${victim}'; update ledger.sessions set id = '${victim}' where id = '${bystander}'; update ledger.sessions set id = '${bystander}' where id = 'x'`,
    ),
    "1 anchor_mismatch",
  ],
  ["the events removed", script("delete from ledger.events"), "1 batch_altered", "0"],
  [
    "the quarantine emptied",
    script("delete from ledger.quarantine; update ledger.head set quarantined = 0"),
    "1 batch_altered",
    "0",
  ],
  [
    "a count of steps raised",
    script("update ledger.step_counts set counts[1] = counts[1] + 1"),
    "1 derived_mismatch",
    "0",
  ],
  ["a notice removed", script("delete from ledger.notices"), "1 notice_altered", "0"],
  [
    "a notice added",
    script(
      "insert into ledger.notices select 'other', seq, at, name, severity, session_id, message, details from ledger.notices",
    ),
    "1 notice_altered",
    "0",
  ],
  ["the counters' row deleted", script("delete from ledger.head"), "1 derived_mismatch", "0"],
  [
    "a fake session row",
    script("insert into ledger.sessions (id, verdict, sealed, outcomes) values ('fake', 'verified', true, '{}')"),
    "1 derived_mismatch",
    "0",
  ],
];

describe("a superuser's changes", () => {
  test.each(MATRIX.map((row) => [row[0], row] as const))("%s", async (name, [, tamper, all, session = all]) => {
    await withDatabase(await tampered(tamper), async (database) => {
      const verify = (question: Partial<LedgerQuestion>) => database.snapshot((sql) => ask(sql, question));
      // With the HMAC secret, and with the public keys alone.
      for (const checking of [checkingWith(KEY.secret), checkingWith()]) {
        expect(outcome(await verify({ checking }))).toBe(all);
        expect(outcome(await verify({ checking, sessionIds: [victim] }))).toBe(session);
      }
      // The worker's own checkpoint file never makes a verdict milder, unless it proves what had no proof.
      const status = exitStatus(await verify({ outside: [{ note: ledger.keptCheckpoint, source: "kept" }] }), [
        "anchor",
      ]);
      expect(status).toBe(all === "0" || name === "the checkpoints deleted" ? 0 : 1);
    });
  });

  test("the rewritten history passes every check of ACS itself, and only its session is blamed", async () => {
    const url = await tampered((sql) => rewriteSession(sql, victim, rewrittenHistory));
    const verify = (...args: string[]) => acsTrail(["verify", ...args, ...new Ledger(url).args, "--trust", keys]);
    const keys = await ledger.exportKeys();
    const { status, json } = await verify("--all", "--json");
    expect(status).toBe(1);
    const failed = json.sessions.filter(({ verdict }: any) => verdict !== "verified");
    expect(failed).toMatchObject([
      { session_id: victim, checks: { chain: "verified", signatures: "verified", seal: "verified", anchor: "broken" } },
    ]);
    expect(failed[0].faults.map(({ code }: any) => code)).not.toContain("derived_mismatch");
    const { stdout } = await verify("--session", victim);
    expect(stdout).toContain(`Session ${victim}: broken`);
    expect(stdout).toMatch(/First fault \(anchor_mismatch.*at record \d+/);
  });

  test("a restored database passes only without a later checkpoint, and the pass says so", async () => {
    const verify = (...args: string[]) => new Ledger(backup).run("verify", "--trust", keys, ...args);
    const keys = await ledger.exportKeys();
    const alone = await verify("--all");
    expect([alone.status, alone.stdout]).toEqual([0, expect.stringContaining("Freshness was not checked")]);
    for (const scope of [["--all"], ["--session", victim]]) {
      const { json } = await verify(...scope, "--json", "--checkpoint", fileOf(ledger.keptCheckpoint));
      expect(outcome(json)).toBe("1 log_rolled_back");
    }
    expect(outcome((await new Ledger(backup, ledger.dataDir).run("verify", "--all", "--json")).json)).toBe(
      "1 log_rolled_back",
    );
  });

  test("a pass says how far its checkpoint vouches for freshness", async () => {
    expect(await ledger.must("verify", "--all")).toContain("only against this machine's own checkpoint file");
    const early = await new Ledger(backup).must("checkpoint");
    expect(await ledger.must("verify", "--all", "--checkpoint", fileOf(early))).toContain(
      `The checkpoint given covers ${early.split("\n")[1]} batches`,
    );
  });

  test("no bundle is written from damaged evidence, and one of a cut trail comes with an alarm", async () => {
    for (const [tamper, says] of [
      [script("truncate ledger.blocks"), "No bundle was written"],
      [script("update ledger.log_nodes set hash = '\\x00'"), "No bundle was written"],
      [(sql) => rewriteSession(sql, victim, EDITS[6]![1]), "the ledger is broken"],
    ] satisfies [Tamper, string][]) {
      const { status, stderr } = await new Ledger(await tampered(tamper), ledger.dataDir).run(
        "bundle",
        victim,
        "-o",
        "out",
      );
      expect([status, stderr]).toEqual([1, expect.stringContaining(says)]);
    }
  });
});

describe("garbage in a column", () => {
  const GARBAGE: Record<string, string[]> = {
    text: ["'null'", "''", "'{\"a\":'"],
    bytea: ["'\\x'", "'\\xff00ff'", "sha256('')"],
    integer: ["-7", "2147483647"],
    smallint: ["-7", "32767"],
    jsonb: ["'7'"],
    bigint: ["-7", "9223372036854775807"],
    boolean: ["not coalesce(@, false)"],
    date: ["'infinity'"],
    uuid: ["gen_random_uuid()"],
    "double precision": ["'NaN'"],
    "timestamp with time zone": ["'infinity'", "'290000-01-01'", "'0001-01-01 BC'", "@ + interval '1 ms'"],
  };
  /** The workers' own bookkeeping, which is neither evidence nor a query's answer. */
  const UNCHECKED =
    /^(sessions\.(revision|due_at|written_on|last_stream|state)|steps\.(state|marks|traits|counted)|head\.resent|log_head\.(signed_at|sent_size|sent_at))$/;
  const TABLES =
    "batches blocks trails events quarantine findings notices log_nodes checkpoints sessions steps head log_head";

  test("is broken, and never a crash", async () => {
    const url = await tampered(
      script(
        `create table ledger.blocks_other partition of ledger.blocks default;
         create table ledger.events_other partition of ledger.events default;
         create table ledger.quarantine_other partition of ledger.quarantine default;
         alter table ledger.sessions alter key drop identity`,
      ),
    );
    const columns = await query(
      url,
      `select table_name as t, column_name as c, data_type as type, is_nullable = 'YES' as nullable
       from information_schema.columns where table_schema = 'ledger' and table_name = any($1) and column_name <> 'one'
         and is_generated = 'NEVER'`,
      [TABLES.split(" ")],
    );
    expect(columns.length).toBeGreaterThan(80);
    const wrong: string[] = [];
    await withDatabase(url, (database) =>
      database.transaction(async (sql) => {
        for (const { t, c, type, nullable } of columns) {
          for (const garbage of [...GARBAGE[type]!, ...(nullable && c !== "note" ? ["null"] : [])]) {
            const value = garbage.replace("@", c);
            await sql.script("savepoint honest");
            const rows = await sql
              .query(
                `update ledger.${t} set ${c} = ${value} where (tableoid, ctid) =
                 (select tableoid, ctid from ledger.${t} where ${c} is distinct from ${value} limit 1) returning 1`,
              )
              // Postgres itself refuses some, as when a generated column cannot be worked out.
              .catch((error) =>
                isBadData(error) ? sql.script("rollback to honest").then(() => []) : Promise.reject(error),
              );
            await sql.script("savepoint changed");
            const status = (question = {}) =>
              ask(sql, question)
                .then((report) => exitStatus(report), String)
                .finally(() => sql.script("rollback to changed"));
            const [all, one] = [await status(), await status({ sessionIds: honest.ids })];
            const due = rows.length === 0 || UNCHECKED.test(`${t}.${c}`) ? 0 : 1;
            if (all !== due || typeof one === "string") wrong.push(`${t}.${c} = ${value}: ${all}, ${one}`);
            await sql.script("rollback to honest");
          }
        }
      }),
    );
    expect(wrong).toEqual([]);
  });
});
