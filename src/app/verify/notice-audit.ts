import type { BatchLeaf } from "../../evidence/anchor.js";
import { CUSTODY_NOTICES, Custody, noticeDigest, type StoredNotice } from "../../evidence/custody.js";
import type { Sql } from "../../ledger/database.js";
import { type BatchRow, countNotices, noticesOf } from "../../ledger/evidence.js";
import type { FaultList } from "./fault-list.js";

/** Holds rows of `ledger.notices` against their leaves: tombstones and holds always, the others for the whole ledger. */
export class NoticeAudit {
  readonly #claimed: Map<number, StoredNotice>;
  readonly #proven: StoredNotice[] = [];
  #leaves = 0;

  /** `custody` is read once, so that the database cannot show one row to this audit and another to its users. */
  constructor(
    private readonly sql: Sql,
    private readonly custody: StoredNotice[],
    private readonly whole: boolean,
    private readonly faults: FaultList,
  ) {
    this.#claimed = bySeq(custody);
  }

  async check(batches: [BatchRow, BatchLeaf][]): Promise<void> {
    const notices = batches.flatMap(([{ seq }, { notice }]) => {
      if (!Array.isArray(notice)) return [];
      const [name, digest] = notice;
      return [{ seq, name, digest, isCustody: CUSTODY_NOTICES.includes(name) }];
    });
    const others = notices.flatMap(({ seq, isCustody }) => (this.whole && !isCustody ? [seq] : []));
    const rows = bySeq(others.length > 0 ? await noticesOf(this.sql, others) : []);
    for (const { seq, name, digest, isCustody } of notices) {
      this.#leaves++;
      if (!isCustody && !this.whole) continue;
      const row = (isCustody ? this.#claimed : rows).get(seq);
      if (row?.name !== name || noticeDigest(row) !== digest) {
        this.faults.add("notice_altered", {
          detail: `The ${name} of batch ${seq} was ${row ? "changed" : "removed"}.`,
        });
      } else if (isCustody) this.#proven.push(row);
    }
  }

  /** Returns the tombstones and holds that the leaves bear out. */
  async finish(): Promise<Custody> {
    const added =
      this.custody.length > this.#proven.length || (this.whole && (await countNotices(this.sql)) > this.#leaves);
    if (added && !this.faults.has("notice_altered")) this.faults.add("notice_altered", { detail: "One was added." });
    return new Custody(this.#proven);
  }
}

const bySeq = (rows: StoredNotice[]) => new Map(rows.map((row) => [row.seq, row]));
