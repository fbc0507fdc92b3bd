// What a superuser can do to a ledger with the source code at hand, and without the signing keys.
import { randomBytes } from "node:crypto";
import { sha256Hex } from "../../src/acs/chain.js";
import { receiptOf } from "../../src/audit/receipt.js";
import { Replay } from "../../src/audit/replay.js";
import { summarise } from "../../src/audit/summary.js";
import { anchorHash, formatLeaf, groupRoots, sessionTag } from "../../src/evidence/anchor.js";
import { signCheckpoint, signerFromSeeds } from "../../src/evidence/checkpoint.js";
import { EMPTY_TRAIL, extendTrail, OWN_SENDER, splitFrame } from "../../src/evidence/frame.js";
import { Frontier } from "../../src/evidence/log-tree.js";
import { leafHash, rootOf } from "../../src/evidence/merkle.js";
import { BlockWriter, framesOf } from "../../src/ledger/blocks.js";
import { compress } from "../../src/ledger/compression.js";
import type { Sql } from "../../src/ledger/database.js";
import { recordPages, withFrames } from "../../src/ledger/evidence.js";
import { storeCheckpoint } from "../../src/ledger/log.js";
import { Books } from "../../src/ledger/steps.js";
import { TrailRuns } from "../../src/ledger/trails.js";
import { checkingWith, KEY } from "./ledger.js";

export interface Stored {
  batch: number;
  header: string;
  text: string;
  /** Where the record lies, for as long as it is unchanged. */
  location?: { block: number; slot: number; digest: string };
}

export const isFinding = ({ header }: Stored) => JSON.parse(header).sender === OWN_SENDER;

const keyOf = async (sql: Sql, id: string) =>
  (await sql.query<any>("select key from ledger.sessions where id = $1", [id]))[0].key as number;

/** Changes a record's stored bytes in place, and nothing else. */
export async function editBlocks(sql: Sql, edit: (frame: string) => string): Promise<void> {
  for (const { batch, block, body } of await sql.query<any>("select * from ledger.blocks")) {
    const frames = framesOf(body).map((frame) => Buffer.from(edit(frame.toString("latin1")), "latin1"));
    const lengthOf = ({ length }: Buffer) => Buffer.from(length.toString(16).padStart(8, "0"), "hex");
    const edited = compress(Buffer.concat(frames.flatMap((frame) => [lengthOf(frame), frame])));
    await sql.query("update ledger.blocks set body = $3 where batch = $1 and block = $2", [batch, block, edited]);
  }
}

/** Replaces a session's records, and repairs its digests, numbers, trail, counters, steps and findings. */
export async function rewriteSession(sql: Sql, id: string, edit: (records: Stored[]) => Stored[]): Promise<void> {
  const key = await keyOf(sql, id);
  const before: Stored[] = [];
  for await (const rows of recordPages(sql, [key])) {
    for await (const [{ batch, block, slot, digest }, frame] of withFrames(sql, rows)) {
      const { header, bytes } = splitFrame(frame!)!;
      before.push({ batch, header, text: String(bytes), location: { block, slot, digest } });
    }
  }
  const records = edit([...before]);
  const findings = await sql.query<any>("delete from ledger.findings where session_key = $1 returning *", [key]);
  await sql.script(
    `delete from ledger.trails where session_key = ${key}; delete from ledger.steps where session_key = ${key}`,
  );

  const replay = new Replay(id, checkingWith(KEY.secret).keyring, {});
  let trail = EMPTY_TRAIL;
  for (const [index, record] of records.entries()) {
    const { block, slot, digest } = record.location ?? (await addBlock(sql, record));
    trail = extendTrail(trail, digest);
    if (isFinding(record)) {
      const row = { ...findings.find((one) => one.record === before.indexOf(record) + 1), record: index + 1 };
      await sql.query("insert into ledger.findings select * from json_populate_record(null::ledger.findings, $1)", [
        row,
      ]);
    } else replay.take(index + 1, receiptOf({ header: record.header, bytes: Buffer.from(record.text) })!);
    const { sealed, head } =
      records[index + 1]?.batch === record.batch ? ({} as any) : summarise(replay.received.session);
    const run = new TrailRuns();
    run.add({ sessionKey: key, batch: record.batch, first: index + 1, sealed, head }, [{ block, slot, digest }]);
    await run.send(sql);
  }

  const bench = replay.received;
  bench.book.changed = { pairs: new Set(bench.book.pairs.values()), memos: new Set() };
  await new Books().save(sql, [[key, bench]]);
  const { steps, sealed, verdict, outcomes, head, firstAt, lastAt } = summarise(bench.session);
  await sql.query(
    `update ledger.sessions set records = $2, trail = decode($3, 'hex'), steps = $4, sealed = $5, verdict = $6,
       outcomes = $7, chain_head = decode($8, 'hex'), first_at = $9, last_at = $10 where key = $1`,
    [key, records.length, trail, steps, sealed, verdict, outcomes, head, new Date(firstAt!), new Date(lastAt!)],
  );
}

async function addBlock(sql: Sql, { batch, header, text }: Stored) {
  const writer = new BlockWriter();
  const location = writer.add(header, Buffer.from(text));
  const [{ time, block }] = await sql.query<any>(
    "select max(received_at) as time, max(block) + 1 as block from ledger.blocks where batch = $1",
    [batch],
  );
  await writer.send(sql, -1, time.getTime());
  await sql.query("update ledger.blocks set batch = $1, block = $2 where batch = -1", [batch, block]);
  return { ...location, block };
}

/** SQL that takes the record `n` out of its run, in every session that meets the condition. */
export const withoutRecord = (n: number, condition = "true") => `
  create temp table cut on commit drop as select * from ledger.trails
    where ${condition} and first <= ${n} and ${n} < first + length(entries) / 36;
  delete from ledger.trails where (session_key, first) in (select session_key, first from cut);
  insert into ledger.trails select * from (
    select session_key, batch, first, null::boolean, null::bytea, substring(entries for 36 * (${n} - first)) as entries from cut
    union all select session_key, batch, ${n + 1}, sealed, chain_head, substring(entries from 36 * (${n + 1} - first) + 1) from cut
  ) parts where entries <> ''`;

export async function removeSession(sql: Sql, id: string): Promise<void> {
  const key = await keyOf(sql, id);
  for (const table of ["trails", "steps", "findings", "memos"]) {
    await sql.query(`delete from ledger.${table} where session_key = $1`, [key]);
  }
  await sql.query("delete from ledger.sessions where key = $1", [key]);
}

/** Makes the anchors, the leaves and the tree agree with the records again. The checkpoints stay as they are. */
export async function rebuildLog(sql: Sql): Promise<Frontier> {
  const rows = await sql.query<any>(
    `select id, batch, n, encode(digest, 'hex') as digest, r.sealed, encode(r.chain_head, 'hex') as head
     from ledger.records r join ledger.sessions on key = session_key order by key, n`,
  );
  let trail = EMPTY_TRAIL;
  const anchors = rows.flatMap(({ id, batch, n, digest, sealed, head }) => {
    trail = extendTrail(n === 1 ? EMPTY_TRAIL : trail, digest);
    return sealed === null ? [] : { batch, session_id: id, records: n, trail, head, sealed };
  });
  const tree = new Frontier();
  const nodes = [];
  for (const batch of await sql.query<any>("select id, leaf from ledger.batches order by seq")) {
    const own = anchors.filter((anchor) => anchor.batch === batch.id);
    const hashes = own.map(anchorHash);
    const tags = Buffer.from(own.map((anchor) => sessionTag(anchor.session_id)).join(""), "hex");
    const leaf = formatLeaf({
      ...JSON.parse(batch.leaf),
      anchors: own.length,
      anchors_root: rootOf(hashes).toString("hex"),
      session_tags: sha256Hex(tags),
    });
    await sql.query(
      "update ledger.batches set leaf = $2, session_tags = $3, anchor_hashes = $4, anchor_groups = $5 where id = $1",
      [batch.id, leaf, tags, Buffer.concat(hashes), Buffer.concat(groupRoots(hashes))],
    );
    nodes.push(...tree.append(leafHash(leaf)));
  }
  const [{ origin, note }] = await sql.query<any>("select * from ledger.log_head");
  await sql.query("delete from ledger.log_nodes");
  await storeCheckpoint(sql, origin, note, nodes);
  return tree;
}

export async function signWithAnotherKey(sql: Sql, tree: Frontier, otherOrigin?: string): Promise<void> {
  const origin = otherOrigin ?? (await sql.query<any>("select origin from ledger.log_head"))[0].origin;
  const signer = signerFromSeeds(origin, { ed25519: randomBytes(32), mlDsa65: randomBytes(32) });
  await storeCheckpoint(sql, origin, signCheckpoint({ origin, size: tree.size, root: tree.root() }, signer), []);
  await sql.query("delete from ledger.checkpoints");
}
