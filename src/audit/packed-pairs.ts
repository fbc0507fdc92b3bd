import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import type { Pair } from "../model/pair.js";

const KEPT_OPEN = 4096;
const PAGE_PAIRS = 64;
const PAGES_KEPT_OPEN = 8;
const QUICKEST = { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } };

/** A session's pairs in little memory: all but the latest are compressed, and opened again if a record names them. */
export class PackedPairs {
  /** Oldest first. */
  #open = new Map<string, Pair>();
  #pageOf = new Map<string, Buffer>();
  readonly #read = new Map<Buffer, Map<string, Pair>>();
  #limit = KEPT_OPEN;

  get(key: string): Pair | undefined {
    const page = this.#pageOf.size > 0 ? this.#pageOf.get(key) : undefined;
    const pair = page && this.#pairsIn(page).get(key);
    if (pair) this.set(key, pair);
    return this.#open.get(key);
  }

  set(key: string, pair: Pair): void {
    if (this.#pageOf.size > 0) this.#pageOf.delete(key);
    this.#open.set(key, pair);
  }

  delete(key: string): void {
    this.#pageOf.delete(key);
    this.#open.delete(key);
  }

  /** Opens them all. They then stay open, so that doing it often costs no more than without packing. */
  values(): Iterable<Pair> {
    for (const key of this.#pageOf.keys()) this.get(key);
    this.#limit = Math.max(this.#limit, 2 * this.#open.size);
    return this.#open.values();
  }

  /** Only between records: a change to a pair that was got earlier would be lost. */
  pack(): void {
    if (this.#open.size < this.#limit) return;
    this.#packOldest(KEPT_OPEN / 2);
  }

  /** Only between records, too. */
  packAll(): void {
    this.#packOldest(this.#open.size);
    this.#read.clear();
  }

  #packOldest(count: number): void {
    const oldest = [...this.#open.values()].slice(0, count);
    for (let start = 0; start < oldest.length; start += PAGE_PAIRS) {
      const pairs = oldest.slice(start, start + PAGE_PAIRS);
      // The copy lets go of zlib's larger buffer.
      const page = Buffer.from(brotliCompressSync(JSON.stringify(pairs), QUICKEST));
      for (const { key } of pairs) {
        this.#open.delete(key);
        this.#pageOf.set(key, page);
      }
    }
  }

  clone(): PackedPairs {
    const copy = new PackedPairs();
    copy.#open = structuredClone(this.#open);
    copy.#pageOf = new Map(this.#pageOf);
    return copy;
  }

  #pairsIn(page: Buffer): Map<string, Pair> {
    let pairs = this.#read.get(page);
    if (!pairs) {
      const all: Pair[] = JSON.parse(String(brotliDecompressSync(page)));
      pairs = new Map(all.map((pair) => [pair.key, pair]));
      const [oldest] = this.#read.keys();
      if (oldest && this.#read.size >= PAGES_KEPT_OPEN) this.#read.delete(oldest);
      this.#read.set(page, pairs);
    }
    return pairs;
  }
}
