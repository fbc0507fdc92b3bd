import { promisify } from "node:util";
import { brotliCompress, brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";

/** Far above any block or batch of events. A stored body is not trusted to be small. */
const MAX_EXPANDED_BYTES = 500 * 1024 * 1024;

const optionsFor = ({ length }: Buffer, quality: number) => ({
  chunkSize: Math.max(length >> 1, 1024),
  params: { [constants.BROTLI_PARAM_QUALITY]: quality, [constants.BROTLI_PARAM_SIZE_HINT]: length },
});

/** For a block. Handing one to another thread takes longer than this, and a megabyte for as long as it waits there. */
export const compress = (bytes: Buffer): Buffer => brotliCompressSync(bytes, optionsFor(bytes, 1));

/** For a batch's events. They repeat what came long before, which the quickest level does not look for. */
export const compressAside = (bytes: Buffer): Promise<Buffer> => promisify(brotliCompress)(bytes, optionsFor(bytes, 3));

export const expand = (body: Buffer): Buffer =>
  brotliDecompressSync(body, { chunkSize: 96 * 1024, maxOutputLength: MAX_EXPANDED_BYTES });
