import { promisify } from "node:util";
import { brotliCompress, brotliDecompressSync, constants } from "node:zlib";

const compressOffThread = promisify(brotliCompress);

/** Far above any block or batch of events. A stored body is not trusted to be small. */
const MAX_EXPANDED_BYTES = 500 * 1024 * 1024;

export const compress = (bytes: Buffer): Promise<Buffer> =>
  compressOffThread(bytes, {
    chunkSize: Math.max(bytes.length >> 1, 1024),
    params: { [constants.BROTLI_PARAM_QUALITY]: 1, [constants.BROTLI_PARAM_SIZE_HINT]: bytes.length },
  });

export const expand = (body: Buffer): Buffer =>
  brotliDecompressSync(body, { chunkSize: 96 * 1024, maxOutputLength: MAX_EXPANDED_BYTES });
