import { stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { decode } from "../decode/decode.js";
import { envelopeLog } from "../decode/envelope-log.js";
import type { Raw } from "../model/raw.js";
import { label } from "../model/text.js";
import { type FileRecord, readRecords, STANDARD_INPUT } from "../sources/file/records.js";

/** Files are handed over by the operator, so they count as one sender. */
const FILES = "files";
const JOINED_BYTES = 512 * 1024;

export type OnBytes = (count: number) => void;

export const nameOf = (path: string): string => (path === STANDARD_INPUT ? "standard input" : label(path, 1024));

export const rawFrom = (
  { bytes, line, oversize }: FileRecord,
  file: string,
  stream: string,
  position: number,
): Raw => ({
  origin: { stream, position, sender: FILES, file, line },
  receivedAt: Date.now(),
  bytes,
  oversize,
});

/** Knows `envelopes.jsonl.2.gz`, `envelopes-2027-01-02.jsonl` and `envelopes.jsonl` as the files of one envelope log. */
export class Rotations {
  readonly #latest = new Map<string, string>();

  /** Files must come oldest first. Returns the stream of the one before this in its log. */
  add(path: string, first: FileRecord | undefined, stream: string): string | undefined {
    if (!first || decode(first).format !== envelopeLog) return undefined;
    const log = join(dirname(path), basename(path, ".gz").replace(/[.-]\d[\dTZ:.-]*(?=$|\.\w+$)/, ""));
    const earlier = this.#latest.get(log);
    this.#latest.set(log, stream);
    return earlier;
  }
}

/** For the commands that store nothing: each file is a stream of its own. */
export async function* rawsOfFiles(paths: string[], onBytes?: OnBytes): AsyncGenerator<Raw[]> {
  // The records of small files go on together, or there would be too few to share between threads.
  let [held, bytes] = [[] as Raw[], 0];
  const letGo = () => {
    const all = held;
    [held, bytes] = [[], 0];
    return all.length > 0 ? [all] : [];
  };
  const rotations = new Rotations();
  try {
    for (const [index, path] of paths.entries()) {
      const size = await sizeOf(path).catch(() => undefined);
      const isSmall = size !== undefined && size < JOINED_BYTES;
      if (!isSmall) yield* letGo();
      for await (const raws of rawsOfFile(path, `file:${index}`, rotations, onBytes)) {
        held = held.concat(raws);
        for (const raw of raws) bytes += raw.bytes.length;
        if (!isSmall || bytes >= JOINED_BYTES) yield* letGo();
      }
    }
  } catch (error) {
    yield* letGo();
    throw error;
  }
  yield* letGo();
}

async function* rawsOfFile(path: string, stream: string, rotations: Rotations, onBytes?: OnBytes) {
  const file = nameOf(path);
  let position = 0;
  for await (const records of readRecords(path, onBytes)) {
    const continues = position === 0 ? rotations.add(path, records[0], stream) : undefined;
    const raws = records.map((record) => rawFrom(record, file, stream, position++));
    if (raws[0] && continues) raws[0].continues = continues;
    yield raws;
  }
}

/** Undefined for a pipe, which has no size and cannot be read twice. */
export async function sizeOf(path: string): Promise<number | undefined> {
  const stats = path === STANDARD_INPUT ? undefined : await stat(path);
  return stats?.isFile() ? stats.size : undefined;
}
