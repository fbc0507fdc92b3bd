import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import type { FileRecord } from "./input.js";
import { RecordSplitter } from "./split.js";
import { unreadable } from "./unreadable.js";

export type { FileRecord };

export const STANDARD_INPUT = "-";
const RECORDS_AT_ONCE = 10_000;
const CHUNK_BYTES = 1024 * 1024;
const LEAST_CHUNK_BYTES = 64 * 1024;
const GUNZIP_CHUNK_BYTES = 256 * 1024;

/**
 * The records of a file, as many at a time as each read completes. `onBytes` gets the size of each read, before any
 * decompression, so that the sizes add up to the file's. If reading fails, all that was read comes out first.
 */
export async function* readRecords(path: string, onBytes?: (count: number) => void): AsyncGenerator<FileRecord[]> {
  const splitter = new RecordSplitter(RECORDS_AT_ONCE);
  const stored = readChunks(path, onBytes);
  let failure: Error | undefined;
  try {
    for await (const chunk of path.toLowerCase().endsWith(".gz") ? gunzip(stored) : stored) {
      const records = splitter.push(chunk);
      if (records.length > 0) yield records;
      yield* splitter.rest();
    }
  } catch (error) {
    failure = unreadable(path === STANDARD_INPUT ? "standard input" : path, error);
  }
  const last = splitter.end();
  if (last.length > 0) yield last;
  yield* splitter.rest();
  if (failure !== undefined) throw failure;
}

async function* readChunks(path: string, onBytes?: (count: number) => void): AsyncGenerator<Buffer> {
  for await (const chunk of path === STANDARD_INPUT ? process.stdin : await streamOf(path)) {
    onBytes?.(chunk.length);
    yield chunk;
  }
}

/** A whole chunk for each of thousands of small files would keep the garbage collector busy. */
async function streamOf(path: string): Promise<Readable> {
  const { size } = await stat(path);
  return createReadStream(path, { highWaterMark: Math.min(CHUNK_BYTES, size + LEAST_CHUNK_BYTES) });
}

async function* gunzip(compressed: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const source = Readable.from(compressed, { objectMode: false });
  const stream = createGunzip({ chunkSize: GUNZIP_CHUNK_BYTES });
  let offered = 0;
  // An error in either stage surfaces below, where the stream is read.
  pipeline(source, stream, () => {});
  source.on("data", (chunk: Buffer) => {
    offered += chunk.length;
  });
  try {
    yield* stream;
  } catch (error) {
    // Iteration stops at an error without handing over what the stream had already decompressed.
    const buffered: Buffer | null = stream.read();
    if (buffered !== null) yield buffered;
    throw error;
  }
  // zlib stops without a word at a zero byte between members, as a crash can leave, and ignores all that follows.
  if (stream.bytesWritten < offered) throw new Error("damaged gzip data (bytes follow its end)");
}
