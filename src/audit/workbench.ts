import { isStep } from "../acs/protocol.js";
import type { SessionEvent } from "../model/event.js";
import type { Book, Pair, StepRow } from "../model/pair.js";
import type { Session } from "../model/session.js";
import { newDossier } from "./dossier.js";
import { judge } from "./outcome.js";
import { addTo } from "./remarks.js";
import { RULES } from "./rules/index.js";

const COUNTING_RULES = RULES.filter(({ count }) => count);

export const newSession = (id: string): Session => ({
  id,
  policy: {},
  dossier: newDossier(),
  outcomes: {},
  decisions: {},
  turns: [],
  waiting: [],
  spilled: 0,
  findings: [],
  touchedAt: 0,
  settledAt: 0,
});

export const newBook = (): Book => ({ pairs: new Map(), memos: new Map() });

/** A session while facts are folded into it. It notes what changed, so that a store writes only that. */
export class Workbench {
  readonly changedPairs = new Set<Pair>();
  readonly changedMemos = new Set<string>();

  constructor(
    readonly session: Session,
    readonly book: Book,
    private readonly take: (event: SessionEvent) => void,
  ) {}

  readonly emit = (event: SessionEvent): void => {
    event.source ??= this.session.source;
    this.take(event);
  };

  pair(key: string): Pair {
    let pair = this.book.pairs.get(key);
    if (!pair) {
      pair = { key, attempts: [], resendMarks: [], rows: [] };
      this.book.pairs.set(key, pair);
    }
    return pair;
  }

  /** Judges a pair again after a change, and keeps the session's totals in step. */
  rejudge(pair: Pair): void {
    for (const row of pair.rows) this.#count(row, -1);
    pair.rows = judge(pair, this.session);
    for (const row of pair.rows) this.#count(row, 1);
    this.#tally(pair);
    this.changedPairs.add(pair);
  }

  remember(memo: string, value: string): void {
    this.book.memos.set(memo, value);
    this.changedMemos.add(memo);
  }

  #tally(pair: Pair): void {
    for (const { name, count } of COUNTING_RULES) {
      const [before, now] = [pair.counted?.[name] ?? 0, count?.(pair) ?? 0];
      if (before === now) continue;
      pair.counted = { ...pair.counted, [name]: now };
      this.session.tallies ??= {};
      const tally = this.session.tallies[name] ?? { count: 0, samples: [] };
      const total = tally.count + now - before;
      const { requestId, time = 0 } = pair.rows[0] ?? {};
      if (before === 0) addTo(tally, { requestId, time, mark: pair.key });
      if (now === 0) tally.samples = tally.samples.filter(({ mark }) => mark !== pair.key);
      if (total > 0) this.session.tallies[name] = { ...tally, count: total };
      else delete this.session.tallies[name];
    }
  }

  #count({ outcome, decision, method }: StepRow, change: number): void {
    if (!outcome || !(isStep(method ?? "") || outcome === "rejected")) return;
    add(this.session.outcomes, outcome, change);
    if (decision) add(this.session.decisions, decision, change);
  }
}

function add<Key extends string>(totals: Partial<Record<Key, number>>, key: Key, change: number): void {
  totals[key] = (totals[key] ?? 0) + change || undefined;
}
