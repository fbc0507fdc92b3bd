import { MAX_RECORD_BYTES } from "../../model/raw.js";
import { CLOSE_ARRAY, CLOSE_OBJECT, COMMA, LINE_FEED, OPEN_ARRAY, OPEN_OBJECT, trimmedEnd } from "./bytes.js";
import { type FileRecord, Input, type Reading } from "./input.js";
import { ValueScanner } from "./value-scanner.js";

/**
 * Cuts bytes into records. A line is a record, unless it opens a value that later lines close, or an array of records.
 * That is decided afresh at each record, so a damaged line cannot change how the rest of a file is read.
 */
export class RecordSplitter {
  private readonly input = new Input();
  private readonly reading = readAll(this.input);

  /** Past `limit` records from one array, `push` and `end` return early, and `rest` gives the others. */
  constructor(limit = Number.POSITIVE_INFINITY) {
    this.input.limit = limit;
  }

  *rest(): Generator<FileRecord[]> {
    while (this.input.paused) {
      const records = this.resume();
      if (records.length > 0) yield records;
    }
  }

  /** The records that this chunk completes. */
  push(chunk: Buffer): FileRecord[] {
    this.input.append(chunk);
    return this.resume();
  }

  end(): FileRecord[] {
    this.input.ended = true;
    return this.resume();
  }

  private resume(): FileRecord[] {
    this.reading.next();
    return this.input.records.splice(0);
  }
}

function* readAll(input: Input): Reading {
  for (let isFirst = true; ; isFirst = false) {
    const opening = yield* input.skipBlank();
    if (opening === undefined) return;
    const length = yield* lineLength(input);
    if (opening === OPEN_ARRAY && (yield* opensArrayOfRecords(input, length, isFirst))) yield* readElements(input);
    else if (length === undefined) yield* readLine(input);
    else if (opening === OPEN_OBJECT && opensLongerObject(input.held, length)) yield* readValue(input);
    else input.take(length);
  }
}

/** Waits for the end of the current line. Undefined if the line is too long to hold. */
function* lineLength(input: Input): Reading<number | undefined> {
  for (let searched = 0; ; ) {
    const lineFeed = input.held.indexOf(LINE_FEED, searched);
    searched = lineFeed === -1 ? input.held.length : lineFeed;
    if (searched > MAX_RECORD_BYTES) return undefined;
    if (lineFeed !== -1 || !(yield* input.more())) return searched;
  }
}

function* readLine(input: Input): Reading {
  let length = yield* lineLength(input);
  while (length === undefined) {
    input.setAside(MAX_RECORD_BYTES);
    length = yield* lineLength(input);
  }
  input.take(length);
}

function opensLongerObject(held: Buffer, lineLength: number): boolean {
  // This spares nearly every line of a JSON Lines file from being scanned.
  if (held[trimmedEnd(held, lineLength) - 1] === CLOSE_OBJECT) return false;
  const scanner = new ValueScanner();
  scanner.scan(held, 0, lineLength);
  return scanner.state === "open";
}

/** An array on one line is a record like any other line, unless it is the whole file. */
function* opensArrayOfRecords(input: Input, lineLength: number | undefined, isFirst: boolean): Reading<boolean> {
  const scanner = new ValueScanner(true);
  const lineEnd = lineLength === undefined ? MAX_RECORD_BYTES : trimmedEnd(input.held, lineLength);
  let scanned = scanner.scan(input.held, 0, lineEnd);
  if (lineLength === undefined) return isFirst;
  if (scanned < lineEnd) return false;
  if (isFirst && lineEnd > 1 && (yield* onlyBlankAfter(input, lineEnd))) return true;
  if (scanner.state !== "open") return false;

  do scanned = scanner.scan(input.held, scanned);
  while (scanner.state === "open" && scanned <= 2 * MAX_RECORD_BYTES && (yield* input.more()));
  const { state } = scanner as ValueScanner;
  const brokeOff = state === "damaged" || (state === "open" && input.ended);
  // After a bracket alone on its line, damage inside the first element costs that element and not the array.
  return !brokeOff || (lineEnd === 1 && scanner.depth > 1);
}

function* onlyBlankAfter(input: Input, offset: number): Reading<boolean> {
  for (let checked = offset; trimmedEnd(input.held.subarray(checked)) === 0; ) {
    checked = input.held.length;
    if (checked - offset > MAX_RECORD_BYTES || !(yield* input.more())) return true;
  }
  return false;
}

function* readElements(input: Input): Reading {
  input.skip(1);
  for (let next = yield* input.skipBlank(); next !== undefined; next = yield* input.skipBlank()) {
    if (next === COMMA || next === CLOSE_ARRAY) input.skip(1);
    else yield* readValue(input);
    if (input.records.length >= input.limit) yield* input.pause();
    if (next === CLOSE_ARRAY) return;
  }
}

function* readValue(input: Input): Reading {
  const scanner = new ValueScanner();
  let scanned = scanner.scan(input.held, 0);
  while (scanner.state === "open") {
    if (scanned > MAX_RECORD_BYTES) {
      // The current line stays, in case it turns out to start the next record.
      const lineFeed = input.held.lastIndexOf(LINE_FEED);
      const passed = lineFeed > 0 ? lineFeed : scanned;
      input.setAside(passed);
      scanned -= passed;
    }
    if (!(yield* input.more())) break;
    scanned = scanner.scan(input.held, scanned);
  }
  if (scanner.state === "closed") input.take(scanned);
  else yield* readDamagedLines(input, scanned);
}

/** The lines before the one with the damage were no value after all, and any of them may be a whole record. */
function* readDamagedLines(input: Input, damageAt: number): Reading {
  const end = input.position + input.held.subarray(0, damageAt).lastIndexOf(LINE_FEED);
  yield* readLine(input);
  while (input.position < end && (yield* input.skipBlank()) !== undefined && input.position < end) {
    yield* readLine(input);
  }
}
