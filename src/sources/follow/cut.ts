import { CLOSE_ARRAY, CLOSE_OBJECT, LINE_FEED, OPEN_ARRAY, OPEN_OBJECT, trimmedEnd } from "../file/bytes.js";
import type { FileRecord } from "../file/input.js";
import { RecordSplitter } from "../file/split.js";
import { EDGE_BYTES, type Fingerprint, Fingerprinter, hasEdges, NOTHING_READ } from "./fingerprint.js";
import { CHUNK_BYTES, FileChanged, type LogFile } from "./log-file.js";

/** Where reading resumes. The splitter can start only between lines and outside an array, hence `skip`. */
export interface Bookmark {
  offset: number;
  /** The line feeds before `offset`. */
  lines: number;
  /** How many of the records after `offset` have been sent. */
  skip: number;
  print: Fingerprint;
}

export const START: Bookmark = { offset: 0, lines: 0, skip: 0, print: NOTHING_READ };

export interface Piece {
  records: FileRecord[];
  after: Bookmark;
}

/**
 * The records after a bookmark, at most `limit` at a time. Ends with `unfinished` if the file ends within a record.
 * That one is left for later, unless the file `isOver`.
 */
export async function* cut(
  file: LogFile,
  from: Bookmark,
  limit: number,
  isOver: boolean,
): AsyncGenerator<Piece | "unfinished"> {
  const start = Math.max(0, Math.min(from.offset, from.print.length - EDGE_BYTES));
  const cutter = new Cutter(from, start, limit);
  let confirmed = from.print;
  // A file that is cut and filled again between two reads would otherwise pass for one that grew.
  async function confirm(pieces: Piece[]): Promise<Piece[]> {
    const print = pieces[0]?.after.print;
    if (!print || file.isCompressed) return pieces;
    if (!(await hasEdges(file, confirmed)) || !(await hasEdges(file, print))) throw new FileChanged();
    confirmed = print;
    return pieces;
  }

  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of file.chunks(start)) {
    const bytes = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    const end = bytes.lastIndexOf(LINE_FEED) + 1 || (bytes.length > CHUNK_BYTES ? bytes.length : 0);
    rest = bytes.subarray(end);
    yield* await confirm(cutter.push(bytes.subarray(0, end)));
  }
  const last = cutter.end(rest, isOver || file.isCompressed);
  if (last) yield* await confirm(last);
  else yield "unfinished";
}

class Cutter {
  readonly #splitter = new RecordSplitter();
  readonly #printer: Fingerprinter;
  readonly #lineShift: number;
  #restart: Pick<Bookmark, "offset" | "lines">;
  #sinceRestart = 0;
  #toSkip: number;
  #offset: number;
  #lines: number;
  /** The line of the last byte that is not blank, and that byte. */
  #last: { line: number; byte?: number } = { line: 0 };
  #opensWithBracket = false;
  #isArray: boolean | undefined;

  constructor(
    private readonly from: Bookmark,
    start: number,
    private readonly limit: number,
  ) {
    this.#printer = new Fingerprinter(from.print, start);
    this.#restart = { offset: from.offset, lines: from.lines };
    this.#toSkip = from.skip;
    this.#offset = start;
    this.#lines = from.lines;
    // The splitter has other rules for a file's first record.
    this.#lineShift = from.lines - (from.offset > 0 ? this.#splitter.push(Buffer.from("{}\n")).length : 0);
  }

  push(bytes: Buffer): Piece[] {
    const records = this.#numbered(this.#split(bytes));
    const last = records.at(-1);
    const holdsNothing = last !== undefined && last.line + countLineFeeds(last.bytes) === this.#last.line;
    return this.#pieces(records, holdsNothing && bytes.at(-1) === LINE_FEED && !this.#isArray);
  }

  end(rest: Buffer, isOver: boolean): Piece[] | undefined {
    const records = this.#numbered([...this.#split(rest), ...this.#splitter.end()]);
    const isWhole = this.#isArray
      ? this.#last.byte === CLOSE_ARRAY && records.slice(-1).every(looksWhole)
      : records.every(looksWhole);
    return isWhole || isOver ? this.#pieces(records, true) : undefined;
  }

  #split(read: Buffer): FileRecord[] {
    this.#printer.add(read);
    let bytes = read.subarray(Math.max(0, this.from.offset - this.#offset));
    this.#offset += read.length;
    if (this.from.offset === 0 && this.#last.byte === undefined) {
      // A writer that does not append goes on at its old offset after a truncation, behind a hole of zeros.
      const hole = bytes.findIndex((byte) => byte !== 0);
      bytes = bytes.subarray(hole === -1 ? bytes.length : hole);
      this.#opensWithBracket = bytes.toString("utf8", 0, EDGE_BYTES).trimStart().startsWith("[");
    }
    const end = trimmedEnd(bytes);
    this.#lines += countLineFeeds(bytes.subarray(0, end));
    if (end > 0) this.#last = { line: this.#lines + 1, byte: bytes[end - 1] };
    this.#lines += countLineFeeds(bytes.subarray(end));
    return this.#splitter.push(bytes);
  }

  #numbered(records: FileRecord[]): FileRecord[] {
    if (records[0]) this.#isArray ??= this.#opensWithBracket && records[0].bytes[0] !== OPEN_ARRAY;
    for (const record of records) record.line += this.#lineShift;
    return records;
  }

  #pieces(records: FileRecord[], canRestart: boolean): Piece[] {
    const { print } = this.#printer;
    const skipped = Math.min(this.#toSkip, records.length);
    this.#toSkip -= skipped;
    const pieces: Piece[] = [];
    for (let start = skipped; start < records.length; start += this.limit) {
      const end = Math.min(start + this.limit, records.length);
      const after = { ...this.#restart, skip: this.#sinceRestart + end, print };
      pieces.push({ records: records.slice(start, end), after });
    }
    this.#sinceRestart += records.length;
    if (!canRestart) return pieces;
    this.#restart = { offset: this.#offset, lines: this.#lines };
    this.#sinceRestart = 0;
    const last = pieces.at(-1);
    if (last) last.after = { ...this.#restart, skip: 0, print };
    return pieces;
  }
}

function countLineFeeds(bytes: Buffer): number {
  let count = 0;
  for (let at = bytes.indexOf(LINE_FEED); at !== -1; at = bytes.indexOf(LINE_FEED, at + 1)) count++;
  return count;
}

/** No part of a JSON object or array is itself JSON. Text may come before an object, as in `ACS_AUDIT {…}`. */
function looksWhole({ bytes }: FileRecord): boolean {
  if (bytes.at(-1) !== CLOSE_OBJECT && bytes.at(-1) !== CLOSE_ARRAY) return false;
  try {
    JSON.parse(bytes.toString("utf8", bytes[0] === OPEN_ARRAY ? 0 : Math.max(0, bytes.indexOf(OPEN_OBJECT))));
    return true;
  } catch {
    return false;
  }
}
