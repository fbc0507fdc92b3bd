import type { BigIntStats } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { dirname } from "node:path";
import { type OcsfOptions, toOcsf } from "../map/ocsf.js";
import { reasonOf, UserError } from "../model/errors.js";
import { printable } from "../model/text.js";
import type { Sink } from "./sink.js";

const LIMITS = { items: 8192, bytes: 4 * 1024 * 1024 };
/** How far back from the end an unrecorded delivery is looked for. Leaves room for what others appended after it. */
const SEARCH_BYTES = 4 * LIMITS.bytes;
const NEWLINE = Buffer.from("\n");

/** Appends OCSF events to a JSON Lines file. An item is one line, with its newline. */
export async function openOcsfFileSink(path: string, options: OcsfOptions): Promise<Sink<Buffer>> {
  const fault = (error: unknown) => printable(`Cannot write OCSF events to ${path}: ${reasonOf(error)}`);
  const probe = () => withFile(path, "a+", async () => undefined).catch(fault);
  const problem = await probe();
  if (problem !== undefined) throw new UserError(problem);
  return {
    name: "ocsf-file",
    limits: LIMITS,
    encode: (event) => toOcsf(event, options).map((ocsf) => Buffer.from(`${JSON.stringify(ocsf)}\n`)),
    sizeOf: (line) => line.length,
    // Opened for each delivery, so that a file that was rotated away is not written to.
    send: (lines, bookmark) =>
      withFile(path, "a+", (file) => append(file, dirname(path), lines, bookmark)).then(
        (next) => ({ status: "delivered", bookmark: next }),
        (error) => ({ status: "hold", reason: fault(error) }),
      ),
    probe,
    close: async () => {},
  };
}

/** The bookmark of a delivery that nothing follows in the file. */
export const bookmarkAtEnd = ({ ino, size }: BigIntStats): string => `${ino}:${size}`;

async function withFile<T>(path: string, flags: string, use: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await open(path, flags, 0o600);
  try {
    return await use(file);
  } finally {
    await file.close();
  }
}

/** Writes what the file lacks of `lines`. The bookmark that it returns is the file's identity and where they end. */
async function append(
  file: FileHandle,
  folder: string,
  lines: Buffer[],
  bookmark: string | undefined,
): Promise<string> {
  const stats = await file.stat({ bigint: true });
  const identity = `${stats.ino}:`;
  const size = Number(stats.size);
  const marked = bookmark?.startsWith(identity) ? Number(bookmark.slice(identity.length)) : undefined;
  const start = Math.max(marked !== undefined && marked <= size ? marked : 0, size - SEARCH_BYTES);

  const tail = await readTail(file, start, size);
  const { count, length } = linesPresent(tail, lines);
  let end = start + length;
  if (count < lines.length) {
    await writeAll(file, continuation(tail, Buffer.concat(lines.slice(count))));
    end = (await file.stat()).size;
  }
  // A pipe or a terminal cannot be synced.
  if (stats.isFile()) {
    await file.datasync();
    if (marked === undefined || size === 0) await withFile(folder, "r", (directory) => directory.sync());
  }
  return `${identity}${end}`;
}

/** The file from `start`, with the byte before it, so that every whole line in the result follows a newline. */
async function readTail(file: FileHandle, start: number, size: number): Promise<Buffer> {
  const tail = Buffer.alloc(size - start + 1, NEWLINE);
  const skipped = start === 0 ? 1 : 0;
  if (size > 0) await file.read(tail, skipped, tail.length - skipped, start - 1 + skipped);
  return tail;
}

/** How many of the first lines a delivery that was never recorded has written, and the bytes up to their end. */
function linesPresent(tail: Buffer, lines: Buffer[]): { count: number; length: number } {
  let count = 0;
  let length = 0;
  for (const line of lines) {
    const found = tail.indexOf(Buffer.concat([NEWLINE, line]), length);
    if (found < 0) break;
    count++;
    length = found + line.length;
  }
  return { count, length };
}

/** Completes a torn line of ours. Anyone else's unfinished line is ended instead, and nothing is removed. */
function continuation(tail: Buffer, pending: Buffer): Buffer {
  const lineStart = tail.lastIndexOf(NEWLINE) + 1;
  const unfinished = tail.subarray(lineStart);
  const isOurs = lineStart > 0 && unfinished.equals(pending.subarray(0, unfinished.length));
  return isOurs ? pending.subarray(unfinished.length) : Buffer.concat([NEWLINE, pending]);
}

/** `appendFile` writes in pieces, between which another writer could split a line. */
async function writeAll(file: FileHandle, bytes: Buffer): Promise<void> {
  for (let written = 0; written < bytes.length; ) written += (await file.write(bytes, written)).bytesWritten;
}
