import { isStep } from "../acs/protocol.js";
import type { SessionEvent } from "../model/event.js";
import type { Book, Pair, StepRow } from "../model/pair.js";
import type { Session } from "../model/session.js";
import { newDossier } from "./dossier.js";
import { judge } from "./outcome.js";
import { countInPulse } from "./pulse.js";
import { failuresUnderreported } from "./rules/failures-underreported.js";
import { RULES } from "./rules/index.js";
import type { Counts, Filed, Rule, RuleSettings } from "./rules/rule.js";
import { exhausted, recount, refill } from "./tallies.js";

const COUNTING_RULES = RULES.filter(({ count }) => count);
/** A session's summary has the totals that it reported. */
const SUMMARY_RULES = [failuresUnderreported];
const OBSERVING_RULES = RULES.filter(({ observe }) => observe);

/** What a store must load of one session before it folds. */
export interface Needs {
  /** How many it will fold. */
  facts: number;
  pairs: Set<string>;
  memos: Set<string>;
  /** Tallies, for each of which the earliest pairs that it counts. */
  earliest?: Set<string>;
}

/** It has every member from the start, so that all sessions have one shape. */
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
  agentId: undefined,
  seen: undefined,
  terms: undefined,
  conformance: undefined,
  unguarded: undefined,
  root: undefined,
  spawner: undefined,
  spilledOpen: undefined,
  finalHeads: undefined,
  reported: undefined,
  jumps: undefined,
  tallies: undefined,
  provisionalSince: undefined,
  pulse: undefined,
  compactions: undefined,
  source: undefined,
});

export const newPair = (key: string): Pair => ({
  key,
  attempts: [],
  resendMarks: [],
  rows: [],
  claims: undefined,
  waiting: undefined,
  counted: undefined,
});

export const newBook = (): Book => ({ pairs: new Map(), memos: new Map() });

/** A session while facts are folded into it. */
export class Workbench {
  constructor(
    readonly session: Session,
    readonly book: Book,
    /** Absent where only the verdict, the rows and the summary are wanted. Then brief facts will do. */
    readonly take?: (event: SessionEvent) => void,
    readonly rules: RuleSettings = {},
  ) {}

  readonly emit = (event: SessionEvent): void => {
    event.source ??= this.session.source;
    this.take?.(event);
  };

  pair(key: string): Pair {
    let pair = this.book.pairs.get(key);
    if (!pair) {
      pair = newPair(key);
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
    this.book.changed?.pairs.add(pair);
  }

  remember(memo: string, value: string): void {
    this.book.memos.set(memo, value);
    this.book.changed?.memos.add(memo);
  }

  observe(filed: Filed): void {
    if (this.take) for (const rule of OBSERVING_RULES) rule.observe?.(filed, this);
  }

  /** Finds the earliest steps again for the tallies that have lost theirs. */
  refillTallies(): void {
    for (const key of exhausted(this.session)) {
      const pairs = [...this.book.pairs.values()].filter(({ counted }) => counted?.[key]);
      refill(
        this.session,
        key,
        pairs.map((pair) => sampleOf(pair, key)),
      );
    }
  }

  #tally(pair: Pair): void {
    let now: Counts | undefined;
    for (const rule of this.take ? COUNTING_RULES : SUMMARY_RULES) {
      const counts = rule.count?.(pair, this.session);
      if (counts) now = { ...now, ...counts };
    }
    const before = pair.counted;
    if (!before && !now) return;
    pair.counted = now;
    for (const key in { ...before, ...now })
      recount(this.session, key, sampleOf(pair, key), before?.[key] ?? 0, now?.[key] ?? 0);
  }

  #count(row: StepRow, change: number): void {
    const { outcome, decision, method } = row;
    countInPulse(this.session, row, change);
    if (!outcome || !(isStep(method ?? "") || outcome === "rejected")) return;
    add(this.session.outcomes, outcome, change);
    if (decision) add(this.session.decisions, decision, change);
  }
}

const BY_NAME = new Map<string, Rule>(RULES.map((rule) => [rule.name, rule]));

function sampleOf(pair: Pair, key: string) {
  const requestId = BY_NAME.get(key)?.subject?.(pair) ?? pair.rows[0]?.requestId;
  return { mark: pair.key, requestId, time: Math.min(...pair.rows.map(({ time }) => time)) };
}

function add<Key extends string>(totals: Partial<Record<Key, number>>, key: Key, change: number): void {
  totals[key] = (totals[key] ?? 0) + change || undefined;
}
