import type { IncomingMessage } from "node:http";
import { createGunzip } from "node:zlib";
import type { FileRecord } from "../file/input.js";
import { RecordSplitter } from "../file/split.js";
import type { Hold } from "./budget.js";
import { notTooDense } from "./density.js";
import { Refusal } from "./refusal.js";

/** Twice the largest record, as sent and after decompression. */
export const MAX_BODY_BYTES = 32 * 1024 * 1024;
const MAX_BODY_RECORDS = 100_000;
/** What a record costs in memory beyond its bytes. */
const RECORD_OVERHEAD_BYTES = 512;
const GUNZIP_CHUNK_BYTES = 64 * 1024;

/** The decompressed body. It ends only if all of the body came: anything else throws a `Refusal`. */
export async function* bodyOf(request: IncomingMessage, limit: number, hold: Hold): AsyncGenerator<Buffer> {
  const encoding = request.headers["content-encoding"]?.toLowerCase() || "identity";
  if (encoding !== "identity" && encoding !== "gzip") throw new Refusal(415, "The only Content-Encoding is gzip.");
  if (Number(request.headers["content-length"]) > limit) throw tooLarge(limit);
  const sent = bounded(received(request), limit, hold);
  yield* encoding === "gzip" ? bounded(gunzipped(await whole(sent)), limit, hold) : sent;
}

export async function whole(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
  const all: Buffer[] = [];
  for await (const chunk of chunks) all.push(chunk);
  return Buffer.concat(all);
}

export async function recordsOf(chunks: AsyncIterable<Buffer>, hold: Hold): Promise<FileRecord[]> {
  const splitter = new RecordSplitter();
  const records: FileRecord[] = [];
  const add = (more: FileRecord[]) => {
    if (records.length + more.length > MAX_BODY_RECORDS) {
      throw new Refusal(413, `A body holds at most ${MAX_BODY_RECORDS} records.`);
    }
    hold.take(more.length * RECORD_OVERHEAD_BYTES);
    for (const record of more) records.push(record);
  };
  for await (const chunk of notTooDense(chunks)) add(splitter.push(chunk));
  add(splitter.end());
  return records;
}

const tooLarge = (limit: number) => new Refusal(413, `The body is over ${limit} bytes, as sent or decompressed.`);

async function* bounded(chunks: AsyncIterable<Buffer>, limit: number, hold: Hold): AsyncGenerator<Buffer> {
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > limit) throw tooLarge(limit);
    hold.take(chunk.length);
    yield chunk;
  }
}

async function* received(request: IncomingMessage): AsyncGenerator<Buffer> {
  try {
    yield* request.iterator({ destroyOnReturn: false });
  } catch {
    throw new Refusal(400, "The body was cut off.");
  } finally {
    // After a refusal the rest is thrown away. Closing instead could reset the connection before the answer is read.
    request.resume();
  }
}

async function* gunzipped(compressed: Buffer): AsyncGenerator<Buffer> {
  const damaged = () => new Refusal(400, "The gzip data is damaged or cut off.");
  const stream = createGunzip({ chunkSize: GUNZIP_CHUNK_BYTES }).end(compressed);
  try {
    yield* stream;
  } catch {
    throw damaged();
  }
  // zlib stops without a word at a zero byte between members, and what follows would be acknowledged unread.
  if (stream.bytesWritten < compressed.length) throw damaged();
}
