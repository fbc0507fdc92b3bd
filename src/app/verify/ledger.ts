import { type Audited, conclude, SubagentClaims } from "../../audit/audited.js";
import { newSession } from "../../audit/workbench.js";
import { sessionTag } from "../../evidence/anchor.js";
import { ownerOf } from "../../evidence/events.js";
import type { Trust } from "../../evidence/trust.js";
import { deferExpiry } from "../../ledger/custody.js";
import type { Sql } from "../../ledger/database.js";
import { eventsOf } from "../../ledger/events.js";
import {
  eventBodies,
  isMisshapen,
  readTotals,
  type SessionRow,
  sessionPages,
  spawnersOf,
} from "../../ledger/evidence.js";
import { reasonOf } from "../../model/errors.js";
import type { Fault } from "../../model/verdict.js";
import type { Checking } from "../checking.js";
import type { OutsideCheckpoint } from "../checkpoint-file.js";
import { boundHeapGrowth } from "../heap.js";
import { ExpectedAnchors } from "./expected-anchors.js";
import { auditLog } from "./log.js";
import { faultReport, LIMITS, type LogReport, type Report, sessionReport } from "./report.js";
import { auditStoredSessions, type SessionContext, type StoredAudit } from "./stored-sessions.js";

/** Sessions are audited in groups of about this many records, which bounds the memory. */
const GROUP_RECORDS = 30_000;
const MAX_NAMED_REMOVALS = 100;

export interface LedgerQuestion {
  /** Undefined asks for the whole ledger. */
  sessionIds: string[] | undefined;
  checking: Checking;
  trust: Trust | undefined;
  outside: OutsideCheckpoint[];
  onProgress?(stage: "batches" | "records", done: number, total: number): void;
}

/** Recomputes everything from the stored bytes. `sql` must read one snapshot, which this starts: see `deferExpiry`. */
export async function verifyLedger(sql: Sql, question: LedgerQuestion): Promise<Report> {
  boundHeapGrowth();
  try {
    await deferExpiry(sql);
    return await auditLedger(sql, question);
  } catch (error) {
    if (!isMisshapen(error)) throw error;
    const detail = `The ledger's tables are not as a worker leaves them: ${reasonOf(error)}.`;
    const faults = [faultReport({ code: "log_altered", count: 1, detail })];
    const log = { origin: null, batches: 0, signed: 0, countersigned: false, extends: [], faults, notes: [] };
    return { sessions: [], unreadable: 0, log, limits: [] };
  }
}

async function auditLedger(sql: Sql, question: LedgerQuestion): Promise<Report> {
  const { sessionIds, checking, trust, outside, onProgress } = question;
  const expected = new ExpectedAnchors(sessionIds && new Set(sessionIds.map(sessionTag)));
  const log = await auditLog(sql, { trust, outside, whole: !sessionIds }, expected, (done, total) =>
    onProgress?.("batches", done, total),
  );

  const { records: total = 0, quarantined = 0 } = (await readTotals(sql)) ?? {};
  if (quarantined > 0) {
    log.report.notes.push(
      `${quarantined} records went to quarantine, and may belong to any session: see "acs-trail quarantine".`,
    );
  }
  let done = 0;
  const context: SessionContext = {
    sql,
    checking,
    expected,
    claims: new SubagentClaims(),
    signed: log.report.signed,
    custody: log.custody,
    onRecords: (count) => {
      done += count;
      onProgress?.("records", done, sessionIds ? 0 : total);
    },
  };
  const audits = await auditSessions(sessionIds, context);
  const sessions = audits.filter(({ listed }) => listed).map(({ audited }) => audited);
  const relatives = sessionIds ? await auditRelatives(sessionIds, audits, context) : [];
  context.claims.check(new Map([...relatives, ...sessions].map((audited) => [audited.sessionId, audited])));
  for (const { faults, coverage } of sessions) {
    const unanchored = (coverage?.records ?? 0) - (coverage?.anchored ?? 0);
    faults.unshift(...log.fatal);
    if (!trust) faults.push({ code: "no_trusted_keys", count: 1 });
    else if (unanchored > 0 && log.fatal.length === 0) {
      faults.push({ code: "unanchored", count: unanchored, record: (coverage?.anchored ?? 0) + 1 });
    }
  }

  let unnamed = 0;
  for (const [index, [tag, { firstBatch, count }]] of expected.remaining().entries()) {
    const known = sessionIds?.find((id) => sessionTag(id) === tag);
    const id = known ?? (index < MAX_NAMED_REMOVALS ? await nameFromEvents(sql, firstBatch, tag) : undefined);
    if (id === undefined) unnamed++;
    else sessions.push(removed(id, { code: "session_removed", count: 1, detail: `${count} batches name it.` }));
  }
  if (unnamed > 0)
    log.report.faults.push(faultReport({ code: "session_removed", count: unnamed, detail: "Its id is gone too." }));
  const found = new Set(sessions.map(({ sessionId }) => sessionId));
  for (const id of sessionIds ?? []) {
    if (!found.has(id)) sessions.push({ ...conclude(newSession(id)), faults: [{ code: "no_such_session", count: 1 }] });
  }

  return {
    sessions: sessions.map(sessionReport),
    unreadable: 0,
    log: log.report,
    whole_ledger: !sessionIds,
    limits: [LIMITS.decision, LIMITS.receipt, `${LIMITS.sharedKey} before then.`, freshness(log.report, outside)],
  };
}

function freshness({ extends: extended }: LogReport, outside: OutsideCheckpoint[]): string {
  const given = outside.filter((one) => !one.local).map(({ source }) => source);
  const newest = extended.findLast(({ source }) => given.includes(source));
  if (newest) return LIMITS.freshUpTo(newest.size);
  return extended.length > 0 ? LIMITS.freshLocally : LIMITS.freshness;
}

async function auditSessions(ids: string[] | undefined, context: SessionContext): Promise<StoredAudit[]> {
  const audits: StoredAudit[] = [];
  for await (const rows of sessionPages(context.sql, ids)) {
    let group: SessionRow[] = [];
    let records = 0;
    for (const [index, row] of rows.entries()) {
      group.push(row);
      records += row.records;
      if (records < GROUP_RECORDS && index < rows.length - 1) continue;
      audits.push(...(await auditStoredSessions(group, context)));
      [group, records] = [[], 0];
    }
  }
  return audits;
}

/** Parents and subagents are read only for where each says that a subagent's chain ends. */
async function auditRelatives(ids: string[], audits: StoredAudit[], context: SessionContext): Promise<Audited[]> {
  const related = new Set([...audits.flatMap(({ subagents }) => subagents), ...(await spawnersOf(context.sql, ids))]);
  for (const id of ids) related.delete(id);
  if (related.size === 0) return [];
  const found = await auditSessions([...related], { ...context, expected: new ExpectedAnchors(new Set()) });
  return found.map(({ audited }) => audited);
}

const removed = (id: string, fault: Fault): Audited => ({
  ...conclude(newSession(id)),
  faults: [fault],
  coverage: { records: 0, anchored: 0 },
});

/** The log keeps only a session's tag, but the batch's events may still have its id. */
async function nameFromEvents(sql: Sql, batch: number, tag: string): Promise<string | undefined> {
  const ids = new Set<string>();
  for await (const rows of eventBodies(sql, [batch])) {
    try {
      for (const { body } of rows) for (const event of eventsOf(body)) ids.add(String(ownerOf(event)));
    } catch {
      // Damaged events are a fault of their own.
    }
  }
  return [...ids].find((id) => sessionTag(id) === tag);
}
