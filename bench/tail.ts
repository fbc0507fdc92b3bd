// Reads contestants' output cheaply, as the benchmark shares the cores with them.
import { closeSync, existsSync, openSync, readSync } from "node:fs";

const NEWLINE = 10;
/** Above the longest line. */
const CHUNK_BYTES = 4 << 20;

/** Each call gives the whole lines that the file has gained, in chunks that are good until the next is taken. */
export function tail(file: string): () => Generator<Buffer> {
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  let position = 0;
  return function* () {
    if (!existsSync(file)) return;
    const input = openSync(file, "r");
    try {
      for (;;) {
        const end = buffer.subarray(0, readSync(input, buffer, { position })).lastIndexOf(NEWLINE) + 1;
        if (end === 0) return;
        position += end;
        yield buffer.subarray(0, end);
      }
    } finally {
      closeSync(input);
    }
  };
}

export function* linesOf(file: string): Generator<string> {
  for (const chunk of tail(file)()) yield* chunk.toString().split("\n").filter(Boolean);
}

export function occurrences(chunks: Iterable<Buffer>, text: string): number {
  const needle = Buffer.from(text);
  let count = 0;
  for (const chunk of chunks) {
    for (let at = chunk.indexOf(needle); at !== -1; at = chunk.indexOf(needle, at + needle.length)) count++;
  }
  return count;
}
