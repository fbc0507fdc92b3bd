import type { Sql } from "../../ledger/database.js";
import { type Erasure, erasedMarks, erasuresSince } from "../../ledger/erasure.js";
import type { Notice } from "../../ledger/notices.js";
import type { Advance } from "../../ledger/streams.js";
import type { Reading } from "../../model/fact.js";
import { Mentions, marksOf } from "./mentions.js";
import { scrubMemory } from "./stream-memory.js";

/** Keeps erased sessions out of a worker's batches. */
export class ErasureScreen {
  #erased = new Mentions();
  readonly #erasedUntil = new Map<string, number>();
  #latest: Erasure | undefined;

  /** Must come first in the batch's transaction. What it learns then holds until the commit. */
  async refresh(sql: Sql): Promise<void> {
    const erasures = await erasuresSince(sql, this.#latest?.seq ?? 0);
    if (this.#latest && erasures.shift()?.id !== this.#latest.id) {
      // The database was restored from a backup.
      [this.#erased, this.#latest] = [new Mentions(), undefined];
      this.#erasedUntil.clear();
      return this.refresh(sql);
    }
    for (const erasure of erasures) {
      this.#erased.add(erasure.session_id);
      this.#erasedUntil.set(erasure.session_id, Number(erasure.until));
      this.#latest = erasure;
    }
  }

  has = (sessionId: string): boolean => this.#erased.has(sessionId);

  scrub(advance: Advance): Advance {
    if (!this.#latest) return advance;
    return { ...advance, memory: new Map([...advance.memory, ...scrubMemory(advance.memory, this.#erased)]) };
  }

  /** The readings whose bytes must not be stored, as they hold messages of an erased session or name one. */
  async barred(sql: Sql, readings: Reading[]): Promise<Set<Reading>> {
    const barred = new Set<Reading>();
    if (!this.#latest) return barred;
    const doubtful = new Map<Reading, string[]>();
    for (const reading of readings) {
      const { raw, facts, problem } = reading;
      const unread = problem && { bytes: raw.bytes, encoding: raw.encoding, key: raw.origin.key, code: problem.code };
      if (facts.some(({ sessionId }) => this.has(sessionId)) || (unread && this.#erased.in(unread)))
        barred.add(reading);
      else if (unread) doubtful.set(reading, marksOf(unread));
    }
    if (doubtful.size === 0) return barred;
    const known = await erasedMarks(sql, [...doubtful.values()].flat());
    for (const [reading, marks] of doubtful) if (marks.some((mark) => known.has(mark))) barred.add(reading);
    return barred;
  }

  /** Redelivery is no news. A request that is dated after the erasure shows an agent whose steps nobody now audits. */
  alarms(barred: Set<Reading>): Notice[] {
    const live = new Set<string>();
    for (const fact of [...barred].flatMap(({ facts }) => facts)) {
      const erasedUntil = this.#erasedUntil.get(fact.sessionId);
      if (erasedUntil && fact.kind === "exchange" && !fact.request.undated && fact.request.time > erasedUntil)
        live.add(fact.sessionId);
    }
    return [...live].map((sessionId) => ({
      id: `erased_session_active:${sessionId}`,
      name: "erased_session_active",
      severity: "medium",
      sessionId,
      message:
        "An agent still uses the id of an erased session. Its steps are not audited: only their digests are kept.",
      details: {},
    }));
  }
}
