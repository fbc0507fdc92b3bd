import type { Reading } from "../model/fact.js";
import type { Policy } from "../model/session.js";
import type { Keyring } from "./check/keyring.js";
import { foldRecord } from "./fold.js";
import { PackedPairs } from "./packed-pairs.js";
import { asReceived, type Receipt, Rereader } from "./receipt.js";
import { newBook, newSession, Workbench } from "./workbench.js";

const blank = (sessionId: string) => new Workbench(newSession(sessionId), newBook());

/** Folds one session's stored records again: as they were judged on receipt, and with the keys at hand now. */
export class Replay {
  readonly received: Workbench;
  /** Absent for as long as the two would be the same. */
  #now: Workbench | undefined;
  readonly #reader: Rereader;
  /** Those of `received`, and then those of `now`. */
  readonly #pairs: [PackedPairs, PackedPairs?] = [new PackedPairs()];

  constructor(
    private readonly sessionId: string,
    keyring: Keyring,
    private readonly policy: Policy,
  ) {
    this.received = new Workbench(newSession(sessionId), { ...newBook(), pairs: this.#pairs[0] });
    this.#reader = new Rereader(keyring, "brief");
  }

  get now(): Workbench {
    return this.#now ?? this.received;
  }

  /** Returns what the record says about this session. */
  take(number: number, { header, raw }: Receipt): Reading {
    const reading = this.#reader.read(raw);

    const then = header.policy ?? {};
    const now: Policy = {
      pinRecipe: this.policy.pinRecipe ?? then.pinRecipe,
      requireSignatures: this.policy.requireSignatures ?? then.requireSignatures,
    };
    const received = asReceived(reading, header.checks);
    if (received !== reading || now.pinRecipe !== then.pinRecipe || now.requireSignatures !== then.requireSignatures) {
      this.#now ??= this.#fork();
    }
    for (const pairs of this.#pairs) pairs?.pack();
    const own = this.#fold(this.received, number, received, then);
    return this.#now ? this.#fold(this.#now, number, reading, now) : own;
  }

  #fork(): Workbench {
    const { session, book } = this.received;
    this.#pairs[1] = this.#pairs[0].clone();
    return new Workbench(structuredClone(session), { pairs: this.#pairs[1], memos: new Map(book.memos) });
  }

  #fold(bench: Workbench, number: number, { raw, facts, repeatMark, context }: Reading, policy: Policy): Reading {
    const own = { raw, repeatMark, context, facts: facts.filter(({ sessionId }) => sessionId === this.sessionId) };
    foldRecord(own, policy, { bench: (id) => (id === this.sessionId ? bench : blank(id)), append: () => number });
    return own;
  }
}
