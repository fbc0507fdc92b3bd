import { gunzipSync } from "node:zlib";
import kafkajs from "kafkajs";
import { decompressFrameSync } from "lz4-napi";
import { uncompressSync } from "snappy";
import { ZSTDDecoder } from "zstddec/stream";

const XERIAL_MAGIC = Buffer.from("\x82SNAPPY\0", "latin1");
const XERIAL_HEADER_BYTES = 16;

const zstd = new ZSTDDecoder();

/** A small result keeps its whole chunk alive, and the default chunk is 16 KB. */
const gunzip = (compressed: Buffer) => gunzipSync(compressed, { chunkSize: 1024 + compressed.length * 4 });

/** The Java client frames its Snappy blocks in the xerial format; librdkafka sends one bare block. */
export function unsnappy(compressed: Buffer): Buffer {
  const block = (bytes: Buffer) => uncompressSync(bytes, { asBuffer: true }) as Buffer;
  if (!compressed.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return block(compressed);
  const blocks: Buffer[] = [];
  for (let at = XERIAL_HEADER_BYTES; at < compressed.length; ) {
    const end = at + 4 + compressed.readUInt32BE(at);
    blocks.push(block(compressed.subarray(at + 4, end)));
    at = end;
  }
  return Buffer.concat(blocks);
}

export async function unzstd(compressed: Buffer): Promise<Buffer> {
  await zstd.init();
  const parts: Uint8Array[] = [];
  let emptyParts = 0;
  for (const part of zstd.decodeStreaming([compressed])) {
    // On a damaged frame the decoder yields nothing, for ever, and does not throw.
    if (part.length === 0 && ++emptyParts > compressed.length) throw new Error("a zstd batch is damaged");
    if (part.length > 0) parts.push(part);
  }
  return Buffer.concat(parts);
}

/** kafkajs keeps its codecs in one table for the whole process. */
export function registerCodecs(): void {
  const { CompressionCodecs, CompressionTypes } = kafkajs;
  const gzip = CompressionCodecs[CompressionTypes.GZIP]();
  CompressionCodecs[CompressionTypes.GZIP] = () => ({ ...gzip, decompress: gunzip });
  CompressionCodecs[CompressionTypes.Snappy] = () => ({ decompress: unsnappy });
  CompressionCodecs[CompressionTypes.LZ4] = () => ({ decompress: decompressFrameSync });
  CompressionCodecs[CompressionTypes.ZSTD] = () => ({ decompress: unzstd });
}
