import { decode } from "../decode/decode.js";
import type { Database } from "../ledger/database.js";
import { storedMarks } from "../ledger/streams.js";
import { UserError } from "../model/errors.js";
import type { Intake, StreamWriter } from "../model/intake.js";
import type { Log } from "../model/log.js";
import { markOf } from "../model/mark.js";
import { type FileRecord, readRecords } from "../sources/file/records.js";
import { nameOf, type OnBytes, type Rotations, rawFrom, sizeOf } from "./file-records.js";
import { markOfRecord } from "./ingest.js";

// A file's stream is named after its first record, so the same log is known under any file name. What the ledger
// already has of it is skipped. A copy that differs from that is other evidence: it is stored whole, as another stream.

/** A pipe cannot be read again, so this much of what is skipped is kept in case it turns out to be such a copy. */
const MAX_KEPT_FROM_PIPE = 64 * 1024 * 1024;

export interface Importing {
  database: Database;
  intake: Intake;
  log: Log;
  onBytes?: OnBytes;
  rotations: Rotations;
  /** Every stream that was opened. The caller flushes them, so that small files share transactions. */
  writers: Map<string, StreamWriter>;
}

/** Returns how many records the ledger already had. */
export async function importFile(path: string, importing: Importing): Promise<number> {
  const file = nameOf(path);
  const isPipe = (await sizeOf(path)) === undefined;
  let chunks = readRecords(path, importing.onBytes);
  let target: Target | undefined;
  let kept: FileRecord[] = [];
  let keptBytes = 0;
  let torn: FileRecord | undefined;

  for (let next = await chunks.next(); !next.done; next = await chunks.next()) {
    const records = torn ? [torn, ...next.value] : next.value;
    // A last line that is not JSON may be half written, and whole in a later copy.
    torn = isTorn(records.at(-1)) ? records.pop() : undefined;
    if (!records[0]) continue;
    if (!target) {
      const name = `file:${markOfRecord(records[0])}`;
      target = await Target.open(name, file, importing, false, importing.rotations.add(path, records[0], name));
    }
    if (isPipe && target.skipping && keptBytes <= MAX_KEPT_FROM_PIPE) {
      kept = kept.concat(records);
      keptBytes += records.reduce((sum, { bytes }) => sum + bytes.length, 0);
    }
    const differing = await target.take(records);
    if (!differing) continue;

    const conflict = `${file} starts like a file that was imported before, but differs from it at line ${differing.line}.`;
    if (keptBytes > MAX_KEPT_FROM_PIPE) throw new UserError(`${conflict} Save it to a file, and import that.`);
    if (target.position > 0 && !target.isCopy) importing.log.warn(`${conflict} Both are kept.`);
    const name = `file:${markOf(`${target.name}\n${target.position}\n${markOfRecord(differing)}`)}`;
    target = await Target.open(name, file, importing, true);
    if (!isPipe) await chunks.return(undefined);
    chunks = isPipe ? prepend(torn ? [...kept, torn] : kept, chunks) : readRecords(path);
    [kept, keptBytes, torn] = [[], 0, undefined];
  }
  if (!torn) return target?.skipped ?? 0;
  const apart = await Target.open(`file:${markOf(`${target?.name}\ntorn\n${markOfRecord(torn)}`)}`, file, importing);
  await apart.take([torn]);
  return (target?.skipped ?? 0) + apart.skipped;
}

function isTorn(record: FileRecord | undefined): boolean {
  const [message] = record ? decode(record).messages : [];
  return message?.kind === "problem" && message.problem.code === "not_json";
}

async function* prepend(first: FileRecord[], rest: AsyncGenerator<FileRecord[]>): AsyncGenerator<FileRecord[]> {
  yield first;
  yield* rest;
}

class Target {
  position = 0;
  skipped = 0;
  #marks: string[] = [];

  private constructor(
    readonly name: string,
    readonly isCopy: boolean,
    private readonly file: string,
    private readonly writer: StreamWriter,
    private readonly stored: { count: number; marks: AsyncGenerator<string[]> },
  ) {}

  static async open(
    name: string,
    file: string,
    { database, intake, writers }: Importing,
    isCopy = false,
    continues?: string,
  ) {
    await writers.get(name)?.flush();
    const writer = await intake.open(name, continues);
    writers.set(name, writer);
    return new Target(name, isCopy, file, writer, { count: writer.committed ?? 0, marks: storedMarks(database, name) });
  }

  get skipping(): boolean {
    return this.position < this.stored.count;
  }

  /** Stores what is new. Stops at, and returns, a record that differs from the stored one. */
  async take(records: FileRecord[]): Promise<FileRecord | undefined> {
    let index = 0;
    for (let record = records[0]; record && this.skipping; record = records[++index]) {
      if (this.#marks.length === 0) this.#marks = (await this.stored.marks.next()).value?.toReversed() ?? [];
      if (this.#marks.pop() !== markOfRecord(record)) return record;
      this.position++;
      this.skipped++;
    }
    const raws = records.slice(index).map((record) => rawFrom(record, this.file, this.name, this.position++));
    if (raws.length > 0) await this.writer.write(raws, this.position);
    return undefined;
  }
}
