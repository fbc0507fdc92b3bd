import { Keyring } from "../audit/check/keyring.js";
import { asReceived, Rereader, receiptOf } from "../audit/receipt.js";
import { sessionTag } from "../evidence/anchor.js";
import { BUNDLE_FORMAT, type BundleLine, recordLine } from "../evidence/bundle.js";
import { parseCheckpoint } from "../evidence/checkpoint.js";
import type { Custody } from "../evidence/custody.js";
import { EMPTY_TRAIL, extendTrail, type FrameParts, OWN_SENDER, splitFrame } from "../evidence/frame.js";
import { inclusionNodes, inclusionProof } from "../evidence/log-tree.js";
import { deferExpiry, readCustody } from "../ledger/custody.js";
import type { Sql } from "../ledger/database.js";
import { lastAnchoredRecord, recordPages, type SessionRow, sessionPages, withFrames } from "../ledger/evidence.js";
import { readLogHead, readNodes } from "../ledger/log.js";
import { UserError } from "../model/errors.js";
import type { Fact } from "../model/fact.js";
import type { Log } from "../model/log.js";
import { quoted } from "../model/text.js";
import { accountedFor, hasExpired } from "./custody/gone-records.js";
import { storedAnchors } from "./verify/stored-anchors.js";

export class DamagedEvidence extends UserError {}
/** The session was erased, or all of it has expired. */
export class ContentGone extends UserError {}

/** The lines of a bundle: what the newest checkpoint covers of a session and, if asked, of its subagents at any depth. */
export async function* bundleLines(
  sql: Sql,
  sessionId: string,
  subagents: boolean,
  log: Log,
): AsyncGenerator<BundleLine> {
  await deferExpiry(sql);
  const custody = await readCustody(sql);
  const { note } = await readLogHead(sql);
  const size = (note && parseCheckpoint(note)?.size) || 0;
  const wanted = new Set([sessionId]);
  const totals = { sessions: 0, records: 0, anchors: 0 };
  for (const id of wanted) {
    let row: SessionRow | undefined;
    for await (const rows of sessionPages(sql, [id])) [row] = rows;
    const gone = custody.erasureOf(id) ? "was erased" : row && (await hasExpired(sql, custody, row)) && "has expired";
    if (gone) {
      if (id === sessionId) throw new ContentGone(`Session ${quoted(id)} ${gone}, so there is nothing to bundle.`);
      log.warn(`Its subagent ${quoted(id)} is left out, as it ${gone}.`);
      continue;
    }
    const last = row ? await lastAnchoredRecord(sql, row.key, size) : 0;
    if (!row || !note || last === 0) {
      const lack = row?.records
        ? "is not under a checkpoint yet: is a worker with the signing keys running?"
        : "is not in the ledger.";
      if (id === sessionId) throw new UserError(`Session ${quoted(id)} ${lack}`);
      log.warn(`Its subagent ${quoted(id)} is left out, as it ${lack}`);
      continue;
    }
    if (last < row.records)
      log.warn(`The last ${row.records - last} records of ${quoted(id)} are not anchored yet, and are left out.`);
    if (totals.sessions++ === 0) yield { type: "bundle", format: BUNDLE_FORMAT, checkpoint: note };
    totals.records += last;
    yield { type: "session", session_id: id };
    for await (const line of sessionLines(sql, row, { last, size, wanted, follow: subagents, custody })) {
      if (line.type === "anchor") totals.anchors++;
      yield line;
    }
  }
  yield { type: "end", ...totals };
}

interface Scope {
  /** The number of the last record to include. */
  last: number;
  size: number;
  wanted: Set<string>;
  follow: boolean;
  custody: Custody;
}

async function* sessionLines(sql: Sql, { key, id }: SessionRow, scope: Scope): AsyncGenerator<BundleLine> {
  const hex = (hashes: Buffer[] = []) => hashes.map((hash) => hash.toString("hex"));
  const tag = sessionTag(id);
  const reader = new Rereader(new Keyring(), "brief");
  let trail = EMPTY_TRAIL;
  for await (const page of recordPages(sql, [key])) {
    const records = page.filter(({ n }) => n <= scope.last);
    const anchors = await storedAnchors(sql, records, () => tag);
    const signed = [...anchors.values()].filter(({ seq }) => seq < scope.size);
    const nodes = await readNodes(
      sql,
      signed.flatMap(({ seq }) => inclusionNodes(seq, scope.size)),
    );
    const isGone = await accountedFor(sql, scope.custody, id, records);
    for await (const [record, frame] of withFrames(sql, records)) {
      const parts = frame && !scope.custody.erasedRecord(id, record.n) ? splitFrame(frame) : undefined;
      const stored = anchors.get(record);
      const proven = stored?.hash !== undefined && stored.seq < scope.size;
      if ((!parts && !isGone(record)) || (record.sealed !== null && !proven)) {
        throw new DamagedEvidence(
          `Record ${record.n} of ${quoted(id)}, or its anchor, is damaged. Run "acs-trail verify --session".`,
        );
      }
      yield parts && isOwnAlone(parts, id, scope, reader)
        ? recordLine(parts)
        : { type: "withheld_record", digest: record.digest };
      trail = extendTrail(trail, record.digest);
      if (!stored) continue;
      yield {
        type: "anchor",
        anchor: { session_id: id, records: record.n, trail, head: record.head, sealed: record.sealed ?? false },
        index: stored.index,
        path: hex(stored.path()),
        leaf: stored.leafText,
        leaf_index: stored.seq,
        leaf_path: hex(inclusionProof(stored.seq, scope.size, nodes)),
      };
    }
  }
}

/** False for a JSON-RPC batch that also holds what may be another session's messages. Notes subagents on the way. */
function isOwnAlone(frame: FrameParts, id: string, scope: Scope, reader: Rereader): boolean {
  const receipt = receiptOf(frame);
  if (!receipt || receipt.header.sender === OWN_SENDER) return true;
  const { facts, problem } = asReceived(reader.read(receipt.raw), receipt.header.checks);
  for (const fact of facts) {
    if (!scope.follow || fact.kind !== "exchange" || fact.sessionId !== id) continue;
    // A forged request must not draw a stranger's session into the bundle.
    const { subagent, signature } = fact.request;
    if (subagent && fact.answer?.summary.decision && signature.status !== "invalid")
      scope.wanted.add(subagent.sessionId);
  }
  // Without the other sessions' requests, one of their answers in a batch is paired with a request of this one.
  const mispaired = facts.length > 1 && facts.some(isMispaired);
  return !problem && !mispaired && facts.every(({ sessionId }) => scope.wanted.has(sessionId));
}

const isMispaired = (fact: Fact) =>
  fact.kind === "exchange" && fact.answer?.defects.some(({ code }) => code === "binding_mismatch");
