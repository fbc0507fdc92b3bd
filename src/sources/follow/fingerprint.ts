import { crc32 } from "node:zlib";
import { markOf } from "../../model/mark.js";
import type { LogFile } from "./log-file.js";

export const EDGE_BYTES = 1024;

/** The first `length` bytes of a file. Names and inodes are reused, so this is what says which file it is. */
export interface Fingerprint {
  length: number;
  /** Digests of the first and the last `EDGE_BYTES`. */
  head: string;
  tail: string;
  /** Of all the bytes. Unlike a digest's, its computation can be resumed. */
  crc: number;
}

export const NOTHING_READ: Fingerprint = { length: 0, head: markOf(""), tail: markOf(""), crc: 0 };

/** Extends a fingerprint. It must be fed from `EDGE_BYTES` before that one's end, or from earlier. */
export class Fingerprinter {
  #edge: Buffer = Buffer.alloc(0);

  constructor(
    public print = NOTHING_READ,
    private offset = 0,
  ) {}

  add(bytes: Buffer): void {
    const { length, head, crc } = this.print;
    const start = this.offset;
    this.offset += bytes.length;
    const isNew = this.offset > length;
    const first = isNew && length < EDGE_BYTES && Buffer.concat([this.#edge, bytes.subarray(0, EDGE_BYTES)]);
    this.#edge = Buffer.concat([this.#edge, bytes.subarray(-EDGE_BYTES)]).subarray(-EDGE_BYTES);
    if (!isNew) return;
    this.print = {
      length: this.offset,
      head: first ? markOf(first.subarray(0, EDGE_BYTES)) : head,
      tail: markOf(this.#edge),
      crc: crc32(bytes.subarray(Math.max(0, length - start)), crc),
    };
  }
}

/** A compressed file may still be being written, so what comes before damage counts. Sending reports the damage. */
async function* readable(file: LogFile, chunkBytes?: number): AsyncGenerator<Buffer> {
  try {
    yield* file.chunks(0, chunkBytes);
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.startsWith("Z_")) throw error;
  }
}

export async function headOf(file: LogFile): Promise<Buffer> {
  let head = Buffer.alloc(0);
  for await (const chunk of readable(file, EDGE_BYTES)) {
    head = Buffer.concat([head, chunk]);
    if (head.length >= EDGE_BYTES) break;
  }
  return head.subarray(0, EDGE_BYTES);
}

/** Of the first `length` bytes, or of all if there are fewer. */
export async function fingerprintOf(file: LogFile, length = Number.POSITIVE_INFINITY): Promise<Fingerprint> {
  const printer = new Fingerprinter();
  for await (const chunk of readable(file)) {
    printer.add(chunk.subarray(0, Math.min(chunk.length, length - printer.print.length)));
    if (printer.print.length === length) break;
  }
  return printer.print;
}

export const isSame = (a: Fingerprint, b: Fingerprint): boolean =>
  a.length === b.length && a.crc === b.crc && a.head === b.head && a.tail === b.tail;

/** Two short reads, which miss an edit that keeps the length and both edges. Not for a compressed file. */
export async function hasEdges(file: LogFile, { length, head, tail }: Fingerprint): Promise<boolean> {
  const edge = Math.min(length, EDGE_BYTES);
  return markOf(await file.read(0, edge)) === head && markOf(await file.read(length - edge, edge)) === tail;
}

export async function startsWith(file: LogFile, print: Fingerprint): Promise<boolean> {
  if (!file.isCompressed && !(await hasEdges(file, print))) return false;
  return isSame(await fingerprintOf(file, print.length), print);
}
