import type { Location } from "./blocks.js";
import { CopyRows } from "./copy-rows.js";
import type { Sql } from "./database.js";

/** Keeps a row within one page. The view `ledger.records` reads the runs back. */
const RUN_RECORDS = 100;
const ENTRY_BYTES = 36;

/** One session's records in one batch, and what its anchor there says of the Guardian's chain. */
interface Stretch {
  sessionKey: number;
  batch: number;
  first: number;
  sealed: boolean;
  head: string | undefined;
}

/** The rows that one transaction adds to `ledger.trails`. */
export class TrailRuns {
  readonly #rows = new CopyRows("ledger.trails (session_key, batch, first, sealed, chain_head, entries)");

  add({ sessionKey, batch, first, sealed, head }: Stretch, records: Location[]): void {
    for (let start = 0; start < records.length; start += RUN_RECORDS) {
      const run = records.slice(start, start + RUN_RECORDS);
      const entries = Buffer.allocUnsafe(run.length * ENTRY_BYTES);
      let at = 0;
      for (const { block, slot, digest } of run) {
        at = entries.writeUInt16BE(slot, entries.writeUInt16BE(block, at));
        at += entries.write(digest, at, "hex");
      }
      const isLast = start + RUN_RECORDS >= records.length;
      const row = this.#rows.row().bigint(sessionKey).bigint(batch);
      row.integer(first + start).boolean(isLast ? sealed : undefined);
      row.hex(isLast ? head : undefined).bytes(entries);
    }
  }

  send = (sql: Sql): Promise<void> => this.#rows.send(sql);
}
