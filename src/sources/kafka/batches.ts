import { createRequire } from "node:module";
import type { Message } from "./fetched.js";

/** Once a fetch response has expanded to this size, its remaining batches are left for the next fetch. */
const MAX_EXPANDED_BYTES = 8 << 20;
/** About what a decoded message takes beside its key and value. */
const MESSAGE_OVERHEAD_BYTES = 256;
const HEADER_OVERHEAD_BYTES = 64;

/** A batch starts with an 8-byte offset, a 4-byte length of the rest, a 4-byte leader epoch and its format. */
const LENGTH_AT = 8;
const LENGTH_END = 12;
const FORMAT_AT = 16;
const RECORD_BATCH_FORMAT = 2;

interface Decoder {
  readBytes(): Buffer | null;
}
type Batch = NonNullable<Message["batchContext"]> & { records: Message[] };

const require = createRequire(import.meta.url);
const Decoder: new (bytes: Buffer) => Decoder = require("kafkajs/src/protocol/decoder.js");
const decodeBatch: (decoder: Decoder) => Promise<Batch> = require("kafkajs/src/protocol/recordBatch/v0/decoder.js");
const decodeOldFormat: (
  decoder: Decoder,
  size: number,
) => Promise<Message[]> = require("kafkajs/src/protocol/messageSet/decoder.js");

const expandedBytes = new WeakMap<Decoder, number>();

/** Reads the next partition's batches from a fetch response. The broker may cut the last one short. */
export async function decodePartition(response: Decoder): Promise<Message[]> {
  let rest = response.readBytes() ?? Buffer.alloc(0);
  let expanded = expandedBytes.get(response) ?? 0;
  const messages: Message[] = [];
  while (rest.length > FORMAT_AT && expanded < MAX_EXPANDED_BYTES) {
    const size = LENGTH_END + rest.readInt32BE(LENGTH_AT);
    if (size > rest.length) break;
    for (const message of await decodeOne(rest.subarray(0, size))) {
      expanded += MESSAGE_OVERHEAD_BYTES + (message.key?.length ?? 0) + (message.value?.length ?? 0);
      for (const value of Object.values(message.headers ?? {}))
        expanded += HEADER_OVERHEAD_BYTES + (value?.length ?? 0);
      messages.push(message);
    }
    rest = rest.subarray(size);
  }
  expandedBytes.set(response, expanded);
  return messages;
}

async function decodeOne(bytes: Buffer): Promise<Message[]> {
  if (bytes[FORMAT_AT] !== RECORD_BATCH_FORMAT) return decodeOldFormat(new Decoder(bytes), bytes.length);
  const batch = await decodeBatch(new Decoder(bytes));
  if (batch.records.length > 0) return batch.records;
  // Compaction can empty a batch. A control record in its place lets the position move past it.
  return [{ offset: batch.firstOffset, key: null, value: null, isControlRecord: true, batchContext: batch }];
}

/**
 * Replaces kafkajs's loop over batches, which it loads at the first fetch. That loop expands a whole response at once,
 * though 4 MB can become gigabytes, overflows the stack on a batch of 200,000 records, and sticks at an empty batch.
 */
export function replaceBatchLoop(): void {
  const path = require.resolve("kafkajs/src/protocol/requests/fetch/v4/decodeMessages.js");
  require(path);
  (require.cache[path] as NodeJS.Module).exports = decodePartition;
}
