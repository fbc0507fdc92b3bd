import { randomBytes } from "node:crypto";
import { dayOf } from "../evidence/custody.js";
import { digestOf, frameLength, SALT_BYTES, writeFrame } from "../evidence/frame.js";
import { compress, expand } from "./compression.js";
import { CopyRows } from "./copy-rows.js";
import type { Database, Sql } from "./database.js";

/** Small enough that reading one scattered session stays quick, large enough to compress well. */
const BLOCK_BYTES = 80 * 1024;
const SALTS_AT_ONCE = 256;

export interface Location {
  block: number;
  slot: number;
  digest: string;
}

/** Packs one batch's records into blocks: each frame after its length. */
export class BlockWriter {
  readonly #bodies: Buffer[] = [];
  #block = Buffer.alloc(0);
  #length = 0;
  #slots = 0;
  #salts: Buffer = Buffer.alloc(0);

  add(header: string, bytes: Buffer): Location {
    const size = frameLength({ header, bytes });
    if (this.#length + 4 + size > BLOCK_BYTES) this.#close();
    if (4 + size > this.#block.length) this.#block = Buffer.allocUnsafe(Math.max(BLOCK_BYTES, 4 + size));
    if (this.#salts.length === 0) this.#salts = randomBytes(SALT_BYTES * SALTS_AT_ONCE);
    const salt = this.#salts.subarray(0, SALT_BYTES);
    this.#salts = this.#salts.subarray(SALT_BYTES);
    const start = this.#block.writeUInt32BE(size, this.#length);
    this.#length = start + size;
    const frame = writeFrame(this.#block.subarray(start, this.#length), { salt, header, bytes });
    return { block: this.#bodies.length, slot: this.#slots++, digest: digestOf(frame) };
  }

  async send(sql: Sql, batch: number, receivedAt: number): Promise<void> {
    this.#close();
    const rows = new CopyRows("ledger.blocks (received_at, batch, block, body)");
    for (const [block, body] of this.#bodies.entries()) {
      rows.row().time(receivedAt).bigint(batch).integer(block).bytes(body);
    }
    await rows.send(sql);
  }

  #close(): void {
    if (this.#slots > 0) this.#bodies.push(compress(this.#block.subarray(0, this.#length)));
    this.#length = 0;
    this.#slots = 0;
  }
}

function split(body: Buffer): Buffer[] {
  const block = expand(body);
  const frames: Buffer[] = [];
  for (let start = 0; start < block.length; ) {
    const end = start + 4 + block.readUInt32BE(start);
    frames.push(block.subarray(start + 4, end));
    start = end;
  }
  return frames;
}

/** A stored block's frames; none if it is damaged. An erased one is empty. */
export function framesOf(body: Buffer): Buffer[] {
  try {
    return split(body);
  } catch {
    return [];
  }
}

/** The block, not yet compressed, with these frames emptied; undefined if they are empty. Throws if it is damaged. */
export function withoutFrames(body: Buffer, slots: number[]): Buffer | undefined {
  const frames = split(body);
  if (!slots.some((slot) => frames[slot]?.length)) return undefined;
  return Buffer.concat(
    frames.flatMap((frame, slot) => {
      const length = Buffer.alloc(4);
      if (slots.includes(slot)) return [length];
      length.writeUInt32BE(frame.length);
      return [length, frame];
    }),
  );
}

export const addPartitions = (sql: Pick<Sql, "query">, time: number) =>
  sql.query("select ledger.add_partitions($1::date)", [dayOf(time)]);

const partitioned = new WeakMap<Database, string>();

/** Runs outside the batch's transaction, so that the lock on the table is held only briefly. */
export async function ensurePartition(database: Database, time: number): Promise<void> {
  const day = dayOf(time);
  if (partitioned.get(database) === day) return;
  await addPartitions(database, time);
  partitioned.set(database, day);
}

/** After a failure the database may be another one, such as a restored backup. */
export const forgetPartitions = (database: Database): boolean => partitioned.delete(database);
