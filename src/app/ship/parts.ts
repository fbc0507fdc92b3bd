import type { Part } from "../../model/intake.js";
import { markOf } from "../../model/mark.js";
import type { Origin, Raw } from "../../model/raw.js";
import type { StreamMemory } from "../../model/stream-memory.js";

const LINE_PREFIX = "parted:";
const PART_PREFIX = "part:";
const MAX_WAITING_BYTES = 256 * 1024 * 1024;
const MAX_WAITING_PARTS = 16_384;

interface Waiting {
  origin: Origin;
  receivedAt: number;
  bytes: number;
  parts: number;
}

/** Puts lines together that came in several messages. The parts wait in the stream's memory, so through a restart. */
export class Parts {
  /** Oldest first. */
  readonly #waiting: Map<string, Waiting>;
  #bytes = 0;
  #parts = 0;

  constructor(private readonly memory: StreamMemory) {
    const stored = memory.entries<Waiting>(LINE_PREFIX).sort(([, a], [, b]) => a.receivedAt - b.receivedAt);
    this.#waiting = new Map(stored.map(([key, waiting]) => [key.slice(LINE_PREFIX.length), waiting]));
    for (const { bytes, parts } of this.#waiting.values()) {
      this.#bytes += bytes;
      this.#parts += parts;
    }
  }

  /**
   * Returns the line if this part completes it. Nothing is dropped: a part whose start is missing, and a line that
   * has to make room, come out as they are, to be quarantined.
   */
  add(raw: Raw, part: Part): Raw[] {
    const { origin, receivedAt, via } = raw;
    const id = markOf(JSON.stringify([origin.stream, origin.position, part.bytes, part.sha256]));
    const waiting = this.#waiting.get(id) ?? { origin, receivedAt, bytes: 0, parts: 0 };
    if (part.offset > waiting.bytes) return [raw];
    // A line that is sent again starts from its first part, perhaps cut to another size.
    const fresh = raw.bytes.subarray(waiting.bytes - part.offset);
    if (fresh.length === 0) return [];
    if (waiting.bytes + fresh.length === part.bytes) {
      return [{ ...raw, bytes: Buffer.concat([...this.#take(id, waiting), fresh]) }];
    }
    this.memory.set(partKey(id, waiting.parts++), fresh.toString("base64"));
    waiting.bytes += fresh.length;
    this.memory.set(LINE_PREFIX + id, waiting);
    this.#waiting.set(id, waiting);
    this.#bytes += fresh.length;
    this.#parts++;

    const givenUp: Raw[] = [];
    for (const [oldId, old] of this.#waiting) {
      if (this.#bytes <= MAX_WAITING_BYTES && this.#parts <= MAX_WAITING_PARTS) break;
      givenUp.push({ origin: old.origin, via, receivedAt, bytes: Buffer.concat(this.#take(oldId, old)) });
    }
    return givenUp;
  }

  #take(id: string, { bytes, parts }: Waiting): Buffer[] {
    this.#waiting.delete(id);
    this.memory.delete(LINE_PREFIX + id);
    this.#bytes -= bytes;
    this.#parts -= parts;
    return Array.from({ length: parts }, (_, index) => {
      const text = this.memory.get<string>(partKey(id, index)) ?? "";
      this.memory.delete(partKey(id, index));
      return Buffer.from(text, "base64");
    });
  }
}

const partKey = (id: string, index: number) => `${PART_PREFIX}${id}:${index}`;
