import type { Sql } from "./database.js";

const HEADER = Buffer.from("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0", "latin1");
const POSTGRES_EPOCH = Date.UTC(2000, 0);

/** Rows in COPY's binary format. Give each row's values in the order of the columns; undefined is null. */
export class CopyRows {
  #buffer = Buffer.allocUnsafe(16 * 1024);
  #length = HEADER.copy(this.#buffer);
  readonly #columns: number;

  /** `target` is written `table (column, …)`. */
  constructor(private readonly target: string) {
    this.#columns = target.split(",").length;
  }

  row(): this {
    this.#reserve(2);
    this.#length = this.#buffer.writeInt16BE(this.#columns, this.#length);
    return this;
  }

  smallint(value: number): this {
    this.#field(value, 2);
    this.#length = this.#buffer.writeInt16BE(value, this.#length);
    return this;
  }

  integer(value: number | undefined): this {
    if (this.#field(value, 4)) this.#length = this.#buffer.writeInt32BE(value, this.#length);
    return this;
  }

  bigint(value: number): this {
    this.#field(value, 8);
    const high = Math.floor(value / 2 ** 32);
    this.#buffer.writeInt32BE(high, this.#length);
    this.#length = this.#buffer.writeUInt32BE(value - high * 2 ** 32, this.#length + 4);
    return this;
  }

  double(value: number | undefined): this {
    if (this.#field(value, 8)) this.#length = this.#buffer.writeDoubleBE(value, this.#length);
    return this;
  }

  boolean(value: boolean | undefined): this {
    if (this.#field(value, 1)) this.#buffer[this.#length++] = value ? 1 : 0;
    return this;
  }

  time(epochMs: number): this {
    return this.bigint((epochMs - POSTGRES_EPOCH) * 1000);
  }

  uuid(value: string): this {
    return this.hex(value.replaceAll("-", ""));
  }

  hex(value: string | undefined): this {
    if (this.#field(value, (value?.length ?? 0) / 2)) this.#length += this.#buffer.write(value, this.#length, "hex");
    return this;
  }

  bytes(value: Buffer | undefined): this {
    if (this.#field(value, value?.length ?? 0)) this.#length += value.copy(this.#buffer, this.#length);
    return this;
  }

  text(value: string | undefined): this {
    if (!this.#field(value, (value?.length ?? 0) * 3)) return this;
    const written = this.#buffer.write(value, this.#length);
    this.#buffer.writeInt32BE(written, this.#length - 4);
    this.#length += written;
    return this;
  }

  /** The first byte is the version of the format. */
  jsonb(value: object | undefined): this {
    return this.text(value && `\x01${JSON.stringify(value)}`);
  }

  async send(sql: Sql): Promise<void> {
    if (this.#length === HEADER.length) return;
    this.#reserve(2);
    await sql.copy(this.target, this.#buffer.subarray(0, this.#buffer.writeInt16BE(-1, this.#length)));
  }

  #field<Value>(value: Value | undefined, size: number): value is Value {
    this.#reserve(4 + size);
    this.#length = this.#buffer.writeInt32BE(value === undefined ? -1 : size, this.#length);
    return value !== undefined;
  }

  #reserve(size: number): void {
    if (this.#length + size <= this.#buffer.length) return;
    const larger = Buffer.allocUnsafe(Math.max(this.#buffer.length * 2, this.#length + size + 1024));
    this.#buffer.copy(larger, 0, 0, this.#length);
    this.#buffer = larger;
  }
}
