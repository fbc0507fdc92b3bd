import { type BigIntStats, constants } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { inodeOf, type Listed } from "./list.js";
import { isCompressed } from "./rotation.js";

export const CHUNK_BYTES = 1024 * 1024;

/** The file was moved, cut or rewritten while it was read. The next look sorts that out. */
export class FileChanged extends Error {}

/** A file by its inode, under whatever name. While it is open, it can be read even after it has been deleted. */
export class LogFile {
  readonly inode: string;
  readonly isCompressed: boolean;
  path: string;
  isNamed: boolean;
  /** False once no pattern leads to it. */
  isListed = true;
  /** Found by its inode alone, which may be an unrelated file's by now. */
  isStray = false;
  isDeleted = false;
  /** Its writer has moved on, so a half-written last line will stay as it is. */
  isOver = false;
  size = 0;
  /** Changes with every write, truncation and rename. */
  version = "";
  /** When this process last saw it change. */
  changedAt = 0;
  modifiedAt = 0;
  #handle: FileHandle | undefined;

  constructor({ path, stats, isNamed }: Listed) {
    this.inode = inodeOf(stats);
    this.isCompressed = isCompressed(path);
    this.path = path;
    this.isNamed = isNamed;
    this.update(stats);
  }

  get isOpen(): boolean {
    return this.#handle !== undefined;
  }

  /** Reading it again gives nothing new while this stays the same. */
  get state(): string {
    return `${this.version}:${this.isOver}`;
  }

  /** Returns whether the file has changed. */
  update({ size, mtimeMs, mtimeNs, ctimeNs, nlink }: BigIntStats): boolean {
    const version = `${size}:${mtimeNs}:${ctimeNs}`;
    if (version === this.version) return false;
    this.changedAt = Date.now();
    this.version = version;
    this.size = Number(size);
    this.modifiedAt = Number(mtimeMs);
    this.isDeleted = nlink === 0n;
    return true;
  }

  /** Opens the file if it is closed, and looks at it afresh. */
  async look(): Promise<void> {
    this.update(await (await this.#open()).stat({ bigint: true }));
  }

  async close(): Promise<void> {
    const handle = this.#handle;
    this.#handle = undefined;
    await handle?.close();
  }

  /** As stored, so not for a compressed file. Shorter at the end of the file. */
  async read(offset: number, length: number): Promise<Buffer> {
    const { buffer, bytesRead } = await (await this.#open()).read(Buffer.allocUnsafe(length), 0, length, offset);
    return buffer.subarray(0, bytesRead);
  }

  /** The content from `offset` to where the file ended at the last look. Offsets count decompressed bytes. */
  chunks(offset = 0, chunkBytes = CHUNK_BYTES): AsyncGenerator<Buffer> {
    return this.isCompressed ? this.#decompressed(offset, chunkBytes) : this.#stored(offset, this.size, chunkBytes);
  }

  async *#stored(offset: number, end: number, chunkBytes: number): AsyncGenerator<Buffer> {
    for (let at = offset; at < end; ) {
      const chunk = await this.read(at, Math.min(chunkBytes, end - at));
      if (chunk.length === 0) throw new FileChanged();
      at += chunk.length;
      yield chunk;
    }
  }

  async *#decompressed(offset: number, chunkBytes: number): AsyncGenerator<Buffer> {
    const { size } = this;
    const gunzip = createGunzip({ chunkSize: chunkBytes });
    // An error in either stage surfaces below, where the stream is read.
    pipeline(Readable.from(this.#stored(0, size, chunkBytes), { objectMode: false }), gunzip, () => {});
    let at = 0;
    try {
      for await (const chunk of gunzip as AsyncIterable<Buffer>) {
        if (at + chunk.length > offset) yield chunk.subarray(Math.max(0, offset - at));
        at += chunk.length;
      }
    } catch (error) {
      // Iteration stops at an error without handing over what was already decompressed.
      const buffered: Buffer | null = gunzip.read();
      if (buffered && at + buffered.length > offset) yield buffered.subarray(Math.max(0, offset - at));
      throw error;
    }
    if (gunzip.bytesWritten < size) throw new Error("damaged gzip data (bytes follow its end)");
  }

  async #open(): Promise<FileHandle> {
    if (this.#handle) return this.#handle;
    // The name may be a pipe's by now, and opening that would block.
    const handle = await open(this.path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error) => {
      throw error.code === "ENOENT" ? new FileChanged() : error;
    });
    if (inodeOf(await handle.stat({ bigint: true })) !== this.inode) {
      await handle.close();
      throw new FileChanged();
    }
    this.#handle = handle;
    return handle;
  }
}
