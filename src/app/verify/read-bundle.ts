import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { type BundleLine, MAX_BUNDLE_BYTES, MAX_LINE_BYTES, parseBundleLine } from "../../evidence/bundle.js";
import { UserError } from "../../model/errors.js";
import { unreadable } from "../../sources/file/unreadable.js";

/** Each line that has a bundle's form, in bounded memory. Throws what `damaged` makes of the first that has not. */
export async function* readBundle(
  path: string,
  damaged: (cause: string) => UserError,
): AsyncGenerator<BundleLine, undefined> {
  const tooLarge = () => new UserError(`${path} is larger than a bundle may be: ${MAX_BUNDLE_BYTES} bytes.`);
  let [pieces, length, number, total] = [[] as Buffer[], 0, 0, 0];
  function* takeLine(): Generator<BundleLine> {
    const bytes = Buffer.concat(pieces);
    [pieces, length] = [[], 0];
    number++;
    if (bytes.length < 3 && String(bytes).trim() === "") return;
    const line = parseBundleLine(bytes);
    if (typeof line === "string") throw damaged(`line ${number} ${line}`);
    yield line;
  }
  try {
    if ((await stat(path)).size > MAX_BUNDLE_BYTES) throw tooLarge();
    for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
      total += chunk.length;
      if (total > MAX_BUNDLE_BYTES) throw tooLarge();
      for (let start = 0, end = 0; end >= 0; start = end + 1) {
        end = chunk.indexOf("\n", start);
        const piece = chunk.subarray(start, end < 0 ? undefined : end);
        pieces.push(piece);
        length += piece.length;
        if (length > MAX_LINE_BYTES) throw damaged(`line ${number + 1} is longer than ${MAX_LINE_BYTES} bytes`);
        if (end >= 0) yield* takeLine();
      }
    }
  } catch (error) {
    throw error instanceof UserError ? error : unreadable(path, error);
  }
  yield* takeLine();
  return undefined;
}
