import { hash, randomUUID } from "node:crypto";
import { TAG_BYTES } from "../../evidence/anchor.js";
import { indexOfTag } from "./stored-anchors.js";

const MODULUS = 2 ** 52;
/** Up to this many, sessions are searched for one by one. */
const FEW = 16;

export interface Expected {
  count: number;
  firstBatch: number;
  /** Of the leaves' pins. */
  sum: number;
}

/**
 * Which leaves of the log name each session. The log is read once and the sessions later, so the leaves are pinned
 * under a key that the database does not know: it cannot show one leaf to the first pass and another to the second.
 */
export class ExpectedAnchors {
  readonly #key = randomUUID();
  readonly #byTag = new Map<string, Expected>();
  #last = { seq: -1, leaf: "", pin: 0 };

  /** With `only`, other sessions are ignored. */
  constructor(private readonly only?: ReadonlySet<string>) {}

  addBatch(batch: { id: number; seq: number; leaf: string; session_tags: Buffer }): void {
    for (const tag of this.#tagsIn(batch.session_tags)) {
      const expected = this.#byTag.get(tag) ?? { count: 0, firstBatch: batch.id, sum: 0 };
      this.#byTag.set(tag, expected);
      this.tally(expected, batch.seq, batch.leaf);
    }
  }

  tally(total: Pick<Expected, "count" | "sum">, seq: number, leaf: string): void {
    if (seq !== this.#last.seq || leaf !== this.#last.leaf) {
      this.#last = { seq, leaf, pin: Number.parseInt(hash("sha256", `${this.#key}${seq}\n${leaf}`).slice(0, 13), 16) };
    }
    total.count++;
    total.sum = (total.sum + this.#last.pin) % MODULUS;
  }

  take(tag: string): Expected | undefined {
    const expected = this.#byTag.get(tag);
    this.#byTag.delete(tag);
    return expected;
  }

  /** Sessions that the log names and that nobody has asked for. */
  remaining = (): [string, Expected][] => [...this.#byTag];

  #tagsIn(tags: Buffer): string[] {
    const { only } = this;
    if (only && only.size <= FEW) return [...only].filter((tag) => indexOfTag(tags, tag) >= 0);
    const all = Array.from({ length: Math.floor(tags.length / TAG_BYTES) }, (_, index) =>
      tags.toString("hex", index * TAG_BYTES, (index + 1) * TAG_BYTES),
    );
    return only ? all.filter((tag) => only.has(tag)) : all;
  }
}
