import type { Checkpoint } from "../evidence/checkpoint.js";
import {
  consistencyNodes,
  consistencyProof,
  type NodeId,
  type NodeLookup,
  type TreeNode,
} from "../evidence/log-tree.js";
import { HASH_LENGTH, verifyConsistency } from "../evidence/merkle.js";
import type { Sql } from "./database.js";

type Reader = Pick<Sql, "query">;

export interface LogHead {
  origin: string | null;
  note: string | null;
  signed_at: Date | null;
  sent_size: number;
  sent_at: Date | null;
  batches: number;
}

const HEAD =
  "select origin, note, signed_at, sent_size, sent_at, (select batches from ledger.head) from ledger.log_head";

export const findLogHead = async (sql: Reader): Promise<LogHead | undefined> => (await sql.query<LogHead>(HEAD))[0];

export async function readLogHead(sql: Reader): Promise<LogHead> {
  const head = await findLogHead(sql);
  if (!head) throw new Error("the table ledger.log_head has lost its row");
  return head;
}

export const MAX_SIGNER_PAUSE_MS = 10_000;

/** The fence: only the holder of this lock can store a checkpoint, and none is published before it is stored. */
export async function lockLogHead(sql: Sql, pauseMs = MAX_SIGNER_PAUSE_MS): Promise<LogHead | undefined> {
  // A signer that freezes loses its connection, and with it the lock and whatever it signed.
  await sql.query("select set_config('idle_in_transaction_session_timeout', $1, true)", [String(pauseMs)]);
  const locked = await sql.query("select from ledger.log_head for update skip locked");
  return locked.length > 0 ? readLogHead(sql) : undefined;
}

/** True for the first caller alone, which is then the one to make the ledger's keys. */
export async function claimOrigin(sql: Sql, origin: string): Promise<boolean> {
  return (
    (await sql.query("update ledger.log_head set origin = $1 where origin is null returning 1", [origin])).length > 0
  );
}

export const readLeaves = (sql: Reader, from: number, limit: number) =>
  sql.query<{ seq: number; leaf: string }>(
    "select seq, leaf from ledger.batches where seq >= $1 order by seq limit $2",
    [from, limit],
  );

/** A node that is not a hash counts as missing. */
export async function readNodes(sql: Reader, wanted: NodeId[]): Promise<NodeLookup> {
  const rows = await sql.query<TreeNode>(
    `select n.* from unnest($1::integer[], $2::bigint[]) as wanted(level, index),
       lateral (select * from ledger.log_nodes where level = wanted.level and index = wanted.index offset 0) n
     where length(n.hash) = ${HASH_LENGTH}`,
    [wanted.map(({ level }) => level), wanted.map(({ index }) => index)],
  );
  const nodes = new Map(rows.map(({ level, index, hash }) => [`${level}:${index}`, hash]));
  return (level, index) => nodes.get(`${level}:${index}`);
}

type TreeHead = Pick<Checkpoint, "size" | "root">;

/** Whether the stored nodes prove that `earlier` is a prefix of `later`. */
export async function treeExtends(sql: Reader, later: TreeHead, earlier: TreeHead): Promise<boolean> {
  if (later.size < earlier.size) return false;
  const nodes = await readNodes(sql, consistencyNodes(earlier.size, later.size));
  const proof = consistencyProof(earlier.size, later.size, nodes);
  return proof !== undefined && verifyConsistency(earlier.size, earlier.root, later.size, later.root, proof);
}

export async function storeCheckpoint(sql: Sql, origin: string, note: string, nodes: TreeNode[]): Promise<void> {
  // Not COPY: no timeout ends one whose client has frozen, and it would keep the signer's lock.
  await sql.query(
    `insert into ledger.log_nodes select level, index, decode(hash, 'hex')
     from unnest($1::integer[], $2::bigint[], $3::text[]) as node(level, index, hash)`,
    [nodes.map(({ level }) => level), nodes.map(({ index }) => index), nodes.map(({ hash }) => hash.toString("hex"))],
  );
  await sql.query("update ledger.log_head set origin = $1, note = $2, signed_at = now()", [origin, note]);
}

export async function noteCheckpointSent(sql: Sql, origin: string, size: number, note: string): Promise<void> {
  await sql.query("insert into ledger.checkpoints values ($1, $2, $3) on conflict do nothing", [size, origin, note]);
  await sql.query("update ledger.log_head set sent_size = $1, sent_at = $2", [size + 1, new Date()]);
}
