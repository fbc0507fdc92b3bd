import { sha256Hex } from "../../acs/chain.js";
import { type BatchLeaf, parseLeaf } from "../../evidence/anchor.js";
import { type Checkpoint, parseCheckpoint, verifyCheckpoint } from "../../evidence/checkpoint.js";
import { Frontier, type TreeNode } from "../../evidence/log-tree.js";
import { leafHash } from "../../evidence/merkle.js";
import type { Trust } from "../../evidence/trust.js";
import type { Sql } from "../../ledger/database.js";
import { type BatchRow, batchPages, sentCheckpoints } from "../../ledger/evidence.js";
import { readLogHead } from "../../ledger/log.js";
import type { Fault } from "../../model/verdict.js";
import type { OutsideCheckpoint } from "../checkpoint-file.js";
import { BatchContents } from "./batch-contents.js";
import type { ExpectedAnchors } from "./expected-anchors.js";
import { FaultList } from "./fault-list.js";
import { faultReport, type LogReport } from "./report.js";

export interface LogAudit {
  report: LogReport;
  /** Faults that leave no anchor in the log proven. */
  fatal: Fault[];
}

interface Claimed extends Checkpoint {
  /** Absent for a checkpoint from the database. */
  source?: string;
  countersigned: boolean;
}

/** Rebuilds the Merkle tree from the leaves, and holds every checkpoint against it. `whole` also checks the batches. */
export async function auditLog(
  sql: Sql,
  { trust, outside, whole }: { trust: Trust | undefined; outside: OutsideCheckpoint[]; whole: boolean },
  expected: ExpectedAnchors,
  onProgress: (done: number, total: number) => void,
): Promise<LogAudit> {
  const [fatal, other] = [new FaultList(), new FaultList()];
  const head = await readLogHead(sql);
  const report: LogReport = {
    origin: head.origin,
    batches: 0,
    signed: 0,
    countersigned: false,
    extends: [],
    faults: [],
    notes: [],
  };
  const pending = new Map<number, Claimed[]>();
  const claim = (note: string, source?: string): Claimed | undefined => {
    const checked = trust && verifyCheckpoint(note, trust);
    if (checked && "reason" in checked) {
      fatal.add("checkpoint_invalid", { detail: `It is from ${source ?? "the database"}. ${checked.reason}` });
      return undefined;
    }
    // With no keys, a checkpoint proves nothing, yet can still contradict the log.
    const checkpoint = checked?.checkpoint ?? parseCheckpoint(note);
    if (!checkpoint?.size) return undefined;
    const claimed = { ...checkpoint, source, countersigned: Boolean(checked?.key.mlDsa65) };
    pending.set(checkpoint.size, [...(pending.get(checkpoint.size) ?? []), claimed]);
    return claimed;
  };
  const newest = head.note === null ? undefined : claim(head.note);
  for (const { note, source } of outside) claim(note, source);
  const contradicted = ({ size, source }: Claimed, how: string) =>
    fatal.add(source ? "log_rolled_back" : "log_altered", {
      detail: `The checkpoint in ${source ?? "the database"} covers ${size} batches, ${how}.`,
    });

  const contents = whole ? new BatchContents(sql, other) : undefined;
  const tree = new Frontier();
  for await (const batches of batchPages(sql)) {
    if (whole) for (const { note } of await sentCheckpoints(sql, tree.size, tree.size + batches.length)) claim(note);
    const parsed: [BatchRow, BatchLeaf][] = [];
    const nodes: TreeNode[] = [];
    for (const batch of batches) {
      if (batch.seq !== tree.size && !fatal.has("log_altered"))
        fatal.add("log_altered", { detail: `Batch ${tree.size} is missing.` });
      const leaf = parseLeaf(batch.leaf);
      if (leaf && sha256Hex(batch.session_tags) === leaf.session_tags) parsed.push([batch, leaf]);
      else fatal.add("log_altered", { detail: `The leaf of batch ${batch.seq} does not match its list of sessions.` });
      if (leaf?.follows) report.notes.push(newLogNote(batch.seq, leaf));
      expected.addBatch(batch);
      const completed = tree.append(leafHash(batch.leaf));
      if (tree.size <= (newest?.size ?? 0)) nodes.push(...completed);

      for (const claimed of pending.get(tree.size) ?? []) {
        if (!claimed.root.equals(tree.root())) contradicted(claimed, "and the stored ones give another root");
        else if (trust) {
          report.signed = claimed.size;
          report.countersigned = claimed.countersigned;
          if (claimed.source) report.extends.push({ size: claimed.size, source: claimed.source });
        }
      }
      pending.delete(tree.size);
    }
    await contents?.check(parsed);
    await contents?.checkNodes(nodes);
    onProgress(tree.size, head.batches);
  }
  if (whole) for (const { note } of await sentCheckpoints(sql, tree.size, Number.MAX_SAFE_INTEGER)) claim(note);
  for (const claimed of [...pending.values()].flat()) contradicted(claimed, `and the ledger has ${tree.size}`);
  await contents?.finish();

  report.batches = tree.size;
  report.faults = [...fatal.all, ...other.all].map(faultReport);
  return { report, fatal: fatal.all };
}

function newLogNote(seq: number, { time, follows }: BatchLeaf): string {
  const cited = parseCheckpoint(String(follows));
  return (
    `An operator started a new log at batch ${seq}, on ${new Date(time).toISOString()}, citing a checkpoint of ` +
    `${cited?.size} batches. Records that only the old log held are proven no earlier than when they were received again.`
  );
}
