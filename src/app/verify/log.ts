import { sha256Hex } from "../../acs/chain.js";
import { type BatchLeaf, newerLeaf, parseLeaf } from "../../evidence/anchor.js";
import { parseCheckpoint } from "../../evidence/checkpoint.js";
import { Custody } from "../../evidence/custody.js";
import { Frontier, type TreeNode } from "../../evidence/log-tree.js";
import { leafHash } from "../../evidence/merkle.js";
import type { Trust } from "../../evidence/trust.js";
import { custodyNotices } from "../../ledger/custody.js";
import type { Sql } from "../../ledger/database.js";
import { type BatchRow, batchPages, sentCheckpoints } from "../../ledger/evidence.js";
import { findLogHead, treeExtends } from "../../ledger/log.js";
import { UserError } from "../../model/errors.js";
import type { Fault } from "../../model/verdict.js";
import type { OutsideCheckpoint } from "../checkpoint-file.js";
import { BatchContents } from "./batch-contents.js";
import { CheckpointClaims } from "./checkpoint-claims.js";
import type { ExpectedAnchors } from "./expected-anchors.js";
import { FaultList } from "./fault-list.js";
import { NoticeAudit } from "./notice-audit.js";
import { faultReport, type LogReport } from "./report.js";

export interface LogAudit {
  report: LogReport;
  /** Faults that leave no anchor in the log proven. */
  fatal: Fault[];
  custody: Custody;
}

/** Rebuilds the Merkle tree from the leaves, and holds every checkpoint against it. `whole` also checks the batches. */
export async function auditLog(
  sql: Sql,
  { trust, outside, whole }: { trust: Trust | undefined; outside: OutsideCheckpoint[]; whole: boolean },
  expected: ExpectedAnchors,
  onProgress: (done: number, total: number) => void,
): Promise<LogAudit> {
  const [fatal, other] = [new FaultList(), new FaultList()];
  const claims = new CheckpointClaims(trust, fatal);
  const head = await findLogHead(sql);
  if (!head) fatal.add("log_altered", { detail: "The row that holds its newest checkpoint is gone." });
  const newest = typeof head?.note === "string" ? claims.add(head.note) : undefined;
  if (newest && newest.origin !== head?.origin) other.add("derived_mismatch", { detail: "It is the log's origin." });
  for (const { note, source } of outside) claims.add(note, { source });
  const claimSent = async (from: number | null, below: number | null) => {
    for (const { size, origin, note } of whole ? await sentCheckpoints(sql, from, below) : []) {
      const claim = claims.add(note, { superseded: true });
      if (claim?.size === size && claim.origin === origin) continue;
      other.add("derived_mismatch", { detail: `It is the sent checkpoint of ${size} batches.` });
    }
  };

  // Batches are checked before their tombstones are reached. One that then proves false is a fault of its own.
  const claimed = await custodyNotices(sql);
  const notices = new NoticeAudit(sql, claimed, whole, other);
  const contents = whole ? new BatchContents(sql, new Custody(claimed), other) : undefined;
  let newer: string | undefined;
  const tree = new Frontier();
  const notes: string[] = [];
  await claimSent(null, 1);
  for await (const batches of batchPages(sql)) {
    await claimSent(tree.size + 1, tree.size + 1 + batches.length);
    const parsed: [BatchRow, BatchLeaf][] = [];
    const nodes: TreeNode[] = [];
    for (const batch of batches) {
      if (batch.seq !== tree.size && !fatal.has("log_altered"))
        fatal.add("log_altered", { detail: `Batch ${tree.size} is missing.` });
      const leaf = parseLeaf(batch.leaf);
      const unknown = leaf ? undefined : newerLeaf(batch.leaf);
      if (unknown) newer ??= `Cannot verify batch ${batch.seq}: ${unknown}.`;
      else if (leaf && sha256Hex(batch.session_tags) === leaf.session_tags) parsed.push([batch, leaf]);
      else fatal.add("log_altered", { detail: `The leaf of batch ${batch.seq} does not match its list of sessions.` });
      if (leaf?.follows) notes.push(await newLogNote(sql, tree, leaf));
      expected.addBatch(batch);
      const completed = tree.append(leafHash(batch.leaf));
      if (tree.size <= (newest?.size ?? 0)) nodes.push(...completed);
      claims.reach(tree);
    }
    await notices.check(parsed);
    await contents?.check(parsed);
    await contents?.checkNodes(nodes);
    onProgress(tree.size, head?.batches ?? 0);
  }
  await claimSent(tree.size + 1, null);
  claims.finish(tree);
  // A signed leaf that was only made to look newer has contradicted a checkpoint by now.
  if (newer && fatal.all.length === 0) throw new UserError(newer);
  await contents?.finish();
  const custody = await notices.finish();

  // A fault that leaves no anchor proven must not be reported beside a count of signed batches.
  const upheld = fatal.all.length > 0 ? [] : claims.upheld;
  const largest = upheld.at(-1);
  // Events and quarantined records belong to no session's report, so their tombstones are judged here.
  if (whole && fatal.all.length === 0 && custody.latestTombstone >= (largest?.size ?? 0))
    other.add("tombstone_unsigned", { detail: `It is batch ${custody.latestTombstone}.` });
  const report: LogReport = {
    origin: (largest ?? newest ?? head)?.origin ?? null,
    batches: tree.size,
    signed: largest?.size ?? 0,
    countersigned: largest?.countersigned ?? false,
    extends: upheld.flatMap(({ size, source }) => (source ? { size, source } : [])),
    faults: [...fatal.all, ...other.all].map(faultReport),
    notes,
  };
  return { report, fatal: fatal.all, custody };
}

/** `before` is the tree of the batches that the new log took over. */
async function newLogNote(sql: Sql, before: Frontier, { time, follows }: BatchLeaf): Promise<string> {
  const cited = parseCheckpoint(String(follows));
  const intact = cited && (await treeExtends(sql, { size: before.size, root: before.root() }, cited));
  return (
    `An operator started a new log at batch ${before.size}, on ${new Date(time).toISOString()}, citing a checkpoint ` +
    (intact
      ? `of ${cited.size} batches, all of which it still holds.`
      : `of ${cited?.size} batches that it does not extend. Records were lost or replaced before then: only an ` +
        "earlier checkpoint, given with --checkpoint, shows which batches are the original ones.")
  );
}
