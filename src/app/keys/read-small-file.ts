import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { UserError } from "../../model/errors.js";
import { printable } from "../../model/text.js";
import { unreadable } from "../../sources/file/unreadable.js";

function sizeInWords(bytes: number): string {
  if (bytes % 2 ** 20 === 0) return `${bytes / 2 ** 20} MB`;
  return bytes % 2 ** 10 === 0 ? `${bytes / 2 ** 10} KB` : `${bytes} bytes`;
}

/** A whole file or pipe of at most `limit` bytes. `what` is how an error names it, such as "the key file". */
export async function readSmallFile(path: string, what: string, limit: number): Promise<Buffer> {
  const fail = (error: unknown): never => {
    throw unreadable(`${what} ${path}`, error);
  };
  const stats = await stat(path).catch(fail);
  if (!stats.isFile() || stats.size <= limit) {
    // A pipe has no size, and a file can grow. `end` is inclusive, so one byte too many shows.
    const bytes = await buffer(createReadStream(path, { end: limit })).catch(fail);
    if (bytes.length <= limit) return bytes;
  }
  throw new UserError(printable(`Cannot read ${what} ${path}: it is larger than ${sizeInWords(limit)}`));
}
