import { hash } from "node:crypto";

const HEX_BYTES = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

/** A seeded generator (sfc32). Its 128 bits of state keep ids from repeating across millions of sessions. */
export class Random {
  private a: number;
  private b: number;
  private c: number;
  private counter: number;

  constructor(seed: number | string) {
    const state = hash("sha256", String(seed), "buffer");
    this.a = state.readInt32LE(0);
    this.b = state.readInt32LE(4);
    this.c = state.readInt32LE(8);
    this.counter = state.readInt32LE(12);
  }

  /** From 0 up to, but not including, 1. */
  fraction(): number {
    const output = (this.a + this.b + this.counter) | 0;
    this.counter = (this.counter + 1) | 0;
    this.a = this.b ^ (this.b >>> 9);
    this.b = (this.c + (this.c << 3)) | 0;
    this.c = (((this.c << 21) | (this.c >>> 11)) + output) | 0;
    return (output >>> 0) / 2 ** 32;
  }

  /** Both ends included. */
  integer(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  /** Mostly near `least`, with a long tail, as sizes and delays are. */
  skewed(least: number, most: number): number {
    return Math.round(least * (most / least) ** this.fraction());
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[Math.floor(this.fraction() * items.length)] as Item;
  }

  hex(bytes: number): string {
    let text = "";
    for (let index = 0; index < bytes; index++) text += this.pick(HEX_BYTES);
    return text;
  }

  uuid(): string {
    const version = HEX_BYTES[this.integer(0x40, 0x4f)];
    const variant = HEX_BYTES[this.integer(0x80, 0xbf)];
    return `${this.hex(4)}-${this.hex(2)}-${version}${this.hex(1)}-${variant}${this.hex(1)}-${this.hex(6)}`;
  }
}
