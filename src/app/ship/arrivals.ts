import { hash } from "node:crypto";
import type { Arriving } from "../../model/intake.js";
import type { Raw } from "../../model/raw.js";
import type { StreamMemory } from "../../model/stream-memory.js";
import { Parts } from "./parts.js";
import { Resends } from "./resends.js";

/** Turns what one stream carries into records to store: shipped lines whole, and each of them once. */
export class Arrivals {
  readonly #resends: Resends;
  readonly #parts: Parts;
  #resent = 0;

  constructor(memory: StreamMemory) {
    this.#resends = new Resends(memory);
    this.#parts = new Parts(memory);
  }

  admit(arriving: Arriving): Raw[] {
    if (!arriving.via) return [arriving];
    const { part, ...raw } = arriving;
    if (!part) return this.#isNew(raw) ? [raw] : [];
    if (!this.#resends.has(raw.origin, part.sha256)) {
      return this.#parts.add(raw, part).filter((line) => this.#isNew(line));
    }
    if (part.offset + raw.bytes.length === part.bytes) this.#resent++;
    return [];
  }

  /** How many lines came again since the last call. */
  takeResent(): number {
    const resent = this.#resent;
    this.#resent = 0;
    return resent;
  }

  #isNew({ origin, bytes, oversize }: Raw): boolean {
    const sha256 = oversize?.sha256 ?? hash("sha256", bytes, "hex");
    const isKnown = this.#resends.has(origin, sha256);
    if (isKnown) this.#resent++;
    else this.#resends.add(origin, sha256);
    return !isKnown;
  }
}
