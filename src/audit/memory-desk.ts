import { carryOver, Pairing } from "../decode/pairing.js";
import type { FindingEvent, SessionEvent } from "../model/event.js";
import type { Depth, Reading } from "../model/fact.js";
import type { Raw } from "../model/raw.js";
import type { Policy, Session } from "../model/session.js";
import { StreamMemory } from "../model/stream-memory.js";
import type { Keyring } from "./check/keyring.js";
import { type Desk, foldRecord } from "./fold.js";
import { PackedPairs } from "./packed-pairs.js";
import { read } from "./reader.js";
import type { RuleSettings } from "./rules/rule.js";
import { exportStanding, isStandingEvent, type Standing, standingName } from "./standing.js";
import { tick } from "./tick.js";
import { newSession, Workbench } from "./workbench.js";

/** The pairs of so many records take about 200 MB. Packed, they take a fifth of that. */
const RECORDS_KEPT_OPEN = 120_000;

interface Entry {
  bench: Workbench;
  pairs: PackedPairs;
  records: number;
  isOpen: boolean;
}

/** The audit with no store: every session is held in memory. */
export class MemoryDesk implements Desk {
  readonly #sessions = new Map<string, Entry>();
  /** The sessions that records have named since pairs were last packed. */
  readonly #open: Entry[] = [];
  #taken = 0;
  readonly #pairings = new Map<string, Pairing>();

  readonly #standing = new Map<string, Standing>();

  constructor(
    private readonly emit?: (event: SessionEvent) => void,
    private readonly rules: RuleSettings = {},
    private readonly keptOpen = RECORDS_KEPT_OPEN,
  ) {}

  get depth(): Depth {
    return this.emit ? "full" : "brief";
  }

  /** Reads and folds one record. */
  take(raw: Raw, keyring: Keyring, policy: Policy): Reading {
    const { stream } = raw.origin;
    const pairing = this.#pairings.get(stream) ?? this.#newPairing(raw);
    const reading = read(raw, pairing, keyring, this.depth);
    foldRecord(reading, policy, this);
    if (++this.#taken % this.keptOpen === 0) this.#pack();
    return reading;
  }

  /** Lets go of everything that was waiting for more records. */
  finish(): void {
    for (const { bench, pairs } of this.#sessions.values()) {
      const opensAll = bench.session.pulse?.staleSince !== undefined;
      tick(bench, "end_of_input", { graceMs: 0, idleMs: 0 });
      if (opensAll && this.#taken >= this.keptOpen) pairs.packAll();
    }
  }

  *sessions(): Generator<Session> {
    for (const { bench } of this.#sessions.values()) yield bench.session;
  }

  bench(sessionId: string): Workbench {
    return this.#entry(sessionId).bench;
  }

  append(sessionId: string): number {
    return ++this.#entry(sessionId).records;
  }

  readonly #export = (event: SessionEvent): void => {
    const kept = isStandingEvent(event) ? exportStanding(this.#standingOf(event), event) : event;
    if (kept) this.emit?.(kept);
  };

  #standingOf({ finding }: FindingEvent): Standing {
    const standing = this.#standing.get(standingName(finding)) ?? { sessions: 0, changes: 0 };
    this.#standing.set(standingName(finding), standing);
    return standing;
  }

  #newPairing({ origin, continues }: Raw): Pairing {
    const memory = new StreamMemory([], false);
    const earlier = continues === undefined ? undefined : this.#pairings.get(continues);
    if (continues !== undefined && earlier) carryOver(continues, earlier.memory, memory);
    const pairing = new Pairing(memory);
    this.#pairings.set(origin.stream, pairing);
    return pairing;
  }

  #pack(): void {
    for (const entry of this.#open.splice(0)) {
      entry.pairs.packAll();
      entry.isOpen = false;
    }
  }

  #entry(sessionId: string): Entry {
    let entry = this.#sessions.get(sessionId);
    if (!entry) {
      const pairs = new PackedPairs();
      const book = { pairs, memos: new Map() };
      const bench = new Workbench(newSession(sessionId), book, this.emit && this.#export, this.rules);
      entry = { bench, pairs, records: 0, isOpen: false };
      this.#sessions.set(sessionId, entry);
    }
    if (!entry.isOpen) this.#open.push(entry);
    entry.isOpen = true;
    return entry;
  }
}
