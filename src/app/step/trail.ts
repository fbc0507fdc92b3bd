import { type Header, parseHeader, splitFrame } from "../../evidence/frame.js";
import { framesAt } from "../../ledger/content.js";
import type { Sql } from "../../ledger/database.js";
import type { SessionPlace } from "../../ledger/lookups.js";

const MAX_RECORDS = 2000;
const MAX_BYTES = 32 * 1024 * 1024;
/** Most searches end within a few records, so each read is larger than the one before, up to this. */
const MAX_AT_ONCE = 256;

export interface TrailRecord {
  record: number;
  header: Header;
  bytes: Buffer;
}

/** Reads along a session's trail, for a bounded number of records and bytes in all. */
export class TrailSearch {
  /** A walk ended at the bound, and not at the trail's end. */
  truncated = false;
  #records = 0;
  #bytes = 0;

  constructor(
    private readonly sql: Sql,
    private readonly session: SessionPlace,
  ) {}

  /** Leaves out records that are gone. */
  async *walk(from: number, direction: 1 | -1): AsyncGenerator<TrailRecord> {
    const within = (record: number) => record >= 1 && record <= this.session.records;
    for (let next = from, size = 1; within(next); next += direction * size, size = Math.min(size * 4, MAX_AT_ONCE)) {
      const numbers = Array.from({ length: size }, (_, index) => next + direction * index).filter(within);
      const found = await this.#read(numbers);
      if (!found) {
        this.truncated = true;
        return;
      }
      yield* found.sort((a, b) => direction * (a.record - b.record));
    }
  }

  async #read(numbers: number[]): Promise<TrailRecord[] | undefined> {
    if (this.#records >= MAX_RECORDS) return undefined;
    this.#records += numbers.length;
    const places = numbers.map((record) => ({ sessionId: this.session.id, record }));
    const found: TrailRecord[] = [];
    for await (const [{ record }, frame] of framesAt(this.sql, places)) {
      this.#bytes += frame.length;
      if (this.#bytes > MAX_BYTES) return undefined;
      const parts = splitFrame(frame);
      const header = parts && parseHeader(parts.header);
      if (header) found.push({ record, header, bytes: parts.bytes });
    }
    return found;
  }
}
