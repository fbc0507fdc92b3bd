import { stat } from "node:fs/promises";
import type { Raw } from "../model/raw.js";
import { label } from "../model/text.js";
import { type FileRecord, readRecords, STANDARD_INPUT } from "../sources/file/records.js";

/** Files are handed over by the operator, so they count as one sender. */
const FILES = "files";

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

/** For the commands that store nothing: each file is a stream of its own. */
export async function* rawsOfFiles(paths: string[], onBytes?: OnBytes): AsyncGenerator<Raw[]> {
  for (const [index, path] of paths.entries()) {
    const [file, stream] = [nameOf(path), `file:${index}`];
    let position = 0;
    for await (const records of readRecords(path, onBytes)) {
      yield records.map((record) => rawFrom(record, file, stream, position++));
    }
  }
}

/** Undefined for a pipe, which has no size and cannot be read twice. */
export async function sizeOf(path: string): Promise<number | undefined> {
  const stats = path === STANDARD_INPUT ? undefined : await stat(path);
  return stats?.isFile() ? stats.size : undefined;
}
