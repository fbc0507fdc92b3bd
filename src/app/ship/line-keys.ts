import { Keyring } from "../../audit/check/keyring.js";
import { read } from "../../audit/reader.js";
import { Pairing } from "../../decode/pairing.js";
import type { StreamMemory } from "../../model/stream-memory.js";
import type { FileRecord } from "../../sources/file/input.js";
import type { Stream } from "../../sources/follow/places.js";
import type { ShippedLine } from "./destination.js";

/** Reads a stream as the worker would. Only here is it whole and in order, which pairing needs. */
export class LineKeys {
  readonly #keyring = new Keyring();
  readonly #pairings = new WeakMap<StreamMemory, Pairing>();

  of(records: FileRecord[], { id: stream, position: first }: Stream, memory: StreamMemory): ShippedLine[] {
    const pairing = this.#pairings.get(memory) ?? new Pairing(memory);
    this.#pairings.set(memory, pairing);
    const receivedAt = Date.now();
    return records.map(({ bytes, oversize, line }, index) => {
      const position = first + index;
      const raw = { origin: { stream, position, sender: "files" }, receivedAt, bytes, oversize };
      const { facts, context = {} } = read(raw, pairing, this.#keyring, "brief");
      return { position, line, bytes, oversize, key: facts[0]?.sessionId ?? stream, context };
    });
  }
}
