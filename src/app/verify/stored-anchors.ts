import { type BatchLeaf, GROUP_SIZE, HASH_BYTES, parseLeaf, splitHashes, TAG_BYTES } from "../../evidence/anchor.js";
import { inclusionPath, rootOf } from "../../evidence/merkle.js";
import type { Sql } from "../../ledger/database.js";
import { anchorGroups, batchesById, type RecordRow } from "../../ledger/evidence.js";

/** One session's place in one batch. */
export interface StoredAnchor {
  seq: number;
  leafText: string;
  leaf: BatchLeaf;
  index: number;
  /** Absent unless the stored hashes lead to the leaf's root. */
  hash?: Buffer;
  /** From `hash` to that root. */
  path(): Buffer[];
}

/** For each row that closes its session's records in a batch, the anchor stored there; nothing if there is none. */
export async function storedAnchors(sql: Sql, rows: RecordRow[], tagOf: (row: RecordRow) => string) {
  const closing = rows.filter(({ sealed }) => sealed !== null);
  const stored = await batchesById(sql, [...new Set(closing.map(({ batch }) => batch))]);
  const batches = new Map(
    stored.map((batch) => {
      const leaf = parseLeaf(batch.leaf);
      const groups = batch.anchor_groups.length % HASH_BYTES === 0 ? splitHashes(batch.anchor_groups) : [];
      return [batch.id, { batch, leaf, groups, sound: rootOf(groups).toString("hex") === leaf?.anchors_root }];
    }),
  );

  const places = closing.flatMap((row) => {
    const found = batches.get(row.batch);
    const index = found ? indexOfTag(found.batch.session_tags, tagOf(row)) : -1;
    return found?.leaf && index >= 0
      ? [{ row, ...found, leaf: found.leaf, index, group: Math.floor(index / GROUP_SIZE) }]
      : [];
  });
  const wanted = new Map(places.map(({ row, group }) => [`${row.batch}:${group}`, { batch: row.batch, group }]));
  const slices = await anchorGroups(sql, [...wanted.values()]);
  const members = new Map(
    [...wanted].map(([name, { batch, group }], at) => {
      const bytes = slices[at] ?? Buffer.alloc(0);
      const hashes = bytes.length % HASH_BYTES === 0 ? splitHashes(bytes) : [];
      return [name, batches.get(batch)?.groups[group]?.equals(rootOf(hashes)) ? hashes : []];
    }),
  );

  return new Map(
    places.map(({ row, batch, leaf, groups, sound, index, group }): [RecordRow, StoredAnchor] => {
      const hashes = (sound && members.get(`${row.batch}:${group}`)) || [];
      const path = () => [...inclusionPath(hashes, index % GROUP_SIZE), ...inclusionPath(groups, group)];
      return [row, { seq: batch.seq, leafText: batch.leaf, leaf, index, hash: hashes[index % GROUP_SIZE], path }];
    }),
  );
}

export function indexOfTag(tags: Buffer, tag: string): number {
  let at = tags.indexOf(tag, 0, "hex");
  while (at > 0 && at % TAG_BYTES !== 0) at = tags.indexOf(tag, at + 1, "hex");
  return at < 0 ? -1 : at / TAG_BYTES;
}
