import { createHash } from "node:crypto";
import { MAX_RECORD_BYTES } from "../../model/raw.js";
import { BYTE_ORDER_MARK, isBlank, LINE_FEED, trimmedEnd } from "./bytes.js";

export interface FileRecord {
  bytes: Buffer;
  /** The line on which the record starts, from 1. */
  line: number;
  /** Set, with empty `bytes`, for a record above `MAX_RECORD_BYTES`. */
  oversize?: { bytes: number; sha256: string };
}

/** A computation that pauses whenever it needs more of the input. */
export type Reading<Result = void> = Generator<void, Result, void>;

const NO_BYTES = Buffer.alloc(0);

/** The bytes that have arrived and are not yet part of a record, and the records cut from them so far. */
export class Input {
  held: Buffer = NO_BYTES;
  /** Where `held` starts in the whole input. */
  position = 0;
  ended = false;
  records: FileRecord[] = [];
  limit = Number.POSITIVE_INFINITY;
  /** Reading has stopped to hand records over, and needs no new chunk to go on. */
  paused = false;

  private line = 1;
  /** `held` is the end of the used part. Records point into the rest, so no byte is ever overwritten. */
  private store: Buffer = NO_BYTES;
  private used = 0;
  private longRecord: LongRecord | undefined;

  append(chunk: Buffer): void {
    const heldLength = this.held.length;
    if (this.used + chunk.length > this.store.length) {
      // Doubling keeps a long record that arrives in small chunks linear.
      this.store = Buffer.allocUnsafe(2 * heldLength + chunk.length);
      this.used = this.held.copy(this.store);
    }
    this.used += chunk.copy(this.store, this.used);
    this.held = this.store.subarray(this.used - heldLength - chunk.length, this.used);
  }

  /** Waits for another chunk. False if there is none. */
  *more(): Reading<boolean> {
    if (!this.ended) yield;
    return !this.ended;
  }

  *pause(): Reading {
    this.paused = true;
    yield;
    this.paused = false;
  }

  /** Drops whitespace and byte-order marks. Gives the byte after them, or undefined at the end of the input. */
  *skipBlank(): Reading<number | undefined> {
    for (;;) {
      let blanks = 0;
      for (; isBlank(this.held[blanks]); blanks++) if (this.held[blanks] === LINE_FEED) this.line++;
      this.skip(blanks);
      const next = this.held[0];
      if (next !== undefined && next !== BYTE_ORDER_MARK[0]) return next;
      if (BYTE_ORDER_MARK.equals(this.held.subarray(0, 3))) this.skip(3);
      else if (this.held.length >= 3 || !(yield* this.more())) return next;
    }
  }

  /** Drops bytes that hold no line feed. */
  skip(length: number): void {
    if (length === 0) return;
    this.held = this.held.subarray(length);
    this.position += length;
  }

  /** Makes a record of the next `length` bytes, after any that were set aside. */
  take(length: number): void {
    if (this.longRecord === undefined && length <= MAX_RECORD_BYTES) {
      const end = trimmedEnd(this.held, length);
      const { line } = this;
      this.records.push({ bytes: this.consume(end), line });
    } else {
      this.records.push(this.setAside(length).finish());
      this.longRecord = undefined;
    }
  }

  /** Stops holding the next `length` bytes of a record that has grown past the limit. */
  setAside(length: number): LongRecord {
    this.longRecord ??= new LongRecord(this.line);
    this.longRecord.add(this.consume(length));
    return this.longRecord;
  }

  private consume(length: number): Buffer {
    const bytes = this.held.subarray(0, length);
    for (let at = bytes.indexOf(LINE_FEED); at !== -1; at = bytes.indexOf(LINE_FEED, at + 1)) this.line++;
    this.skip(length);
    return bytes;
  }
}

/** Sizes and hashes a record in passing. It may yet fit, if what is past the limit is only trailing whitespace. */
class LongRecord {
  private readonly hash = createHash("sha256");
  private size = 0;
  private trimmed = { size: 0, hash: this.hash.copy() };
  private kept: Buffer[] = [];

  constructor(private readonly line: number) {}

  add(bytes: Buffer): void {
    const end = trimmedEnd(bytes);
    this.hash.update(bytes.subarray(0, end));
    if (end > 0) this.trimmed = { size: this.size + end, hash: this.hash.copy() };
    this.hash.update(bytes.subarray(end));
    if (this.trimmed.size > MAX_RECORD_BYTES) this.kept = [];
    else if (this.size < MAX_RECORD_BYTES) this.kept.push(bytes);
    this.size += bytes.length;
  }

  finish(): FileRecord {
    const { size, hash } = this.trimmed;
    if (size <= MAX_RECORD_BYTES) return { bytes: Buffer.concat(this.kept, size), line: this.line };
    return { bytes: NO_BYTES, line: this.line, oversize: { bytes: size, sha256: hash.digest("hex") } };
  }
}
