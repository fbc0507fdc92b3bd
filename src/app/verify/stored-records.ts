import { type Receipt, receiptOf } from "../../audit/receipt.js";
import { splitFrame } from "../../evidence/frame.js";
import type { Sql } from "../../ledger/database.js";
import { type RecordRow, recordPages, withFrames } from "../../ledger/evidence.js";
import { type StoredAnchor, storedAnchors } from "./stored-anchors.js";

/** A list keeps its records' whole blocks in memory, so both are bounded. */
const LIST_BYTES = 1024 * 1024;
const LIST_BLOCK_BYTES = 5 * 1024 * 1024;

/** What the ledger holds of one record. Nothing here has been checked. */
export interface StoredRecord {
  row: RecordRow;
  frame: Buffer | undefined;
  receipt: Receipt | undefined;
  anchor: StoredAnchor | undefined;
}

/** These sessions' records, in the order of their blocks, a few at a time. */
export async function* storedRecords(sql: Sql, sessionKeys: number[], tagOf: (sessionKey: number) => string) {
  for await (const rows of recordPages(sql, sessionKeys)) {
    let [list, bytes, blockBytes] = [[] as StoredRecord[], 0, 0];
    const anchors = await storedAnchors(sql, rows, ({ session_key: key }) => tagOf(key));
    for await (const [row, frame] of withFrames(sql, rows)) {
      if (frame?.buffer !== list.at(-1)?.frame?.buffer) blockBytes += frame?.buffer.byteLength ?? 0;
      list.push({ row, frame, receipt: receiptOf(frame && splitFrame(frame)), anchor: anchors.get(row) });
      bytes += frame?.length ?? 0;
      if (bytes < LIST_BYTES && blockBytes < LIST_BLOCK_BYTES) continue;
      yield list;
      [list, bytes, blockBytes] = [[], 0, 0];
    }
    if (list.length > 0) yield list;
  }
}
