import type { Database } from "../ledger/database.js";
import { recordNotice } from "../ledger/notices.js";
import { rememberOfSource, sourceActivity, sourceMemories } from "../ledger/streams.js";
import type { Alarm } from "../model/alarms.js";
import type { Log } from "../model/log.js";

const HOUR_MS = 3_600_000;
const WEEK_MS = 7 * 24 * HOUR_MS;
const SHORTEST_LIMIT_MS = HOUR_MS;
/** Longer than a weekend with a holiday. */
const LONGEST_LIMIT_MS = 96 * HOUR_MS;
const WEEKS_REMEMBERED = 4;
const LOOK_EVERY_MS = 60_000;
const HABITS = "habits";

/** What has been seen of a source's pauses. */
export interface Habits {
  firstAt: number;
  lastAt: number;
  /** The longest that ended in each week, by the week's number. */
  pauses: Record<number, number>;
}

export function withActivity(habits: Habits | undefined, at: number): Habits {
  if (!habits) return { firstAt: at, lastAt: at, pauses: {} };
  const week = Math.floor(at / WEEK_MS);
  const recent = Object.entries(habits.pauses).filter(([earlier]) => Number(earlier) > week - WEEKS_REMEMBERED);
  const longest = Math.max(habits.pauses[week] ?? 0, at - habits.lastAt);
  return { ...habits, lastAt: at, pauses: { ...Object.fromEntries(recent), [week]: longest } };
}

/** Twice the longest recent pause, so that nights and weekends raise no alarm. It takes a week to have seen those. */
export function usualLimit({ firstAt, lastAt, pauses }: Habits): number {
  if (lastAt - firstAt < WEEK_MS) return LONGEST_LIMIT_MS;
  return Math.min(LONGEST_LIMIT_MS, Math.max(SHORTEST_LIMIT_MS, 2 * Math.max(0, ...Object.values(pauses))));
}

/** Raises one alarm for each time that a source falls silent. Every worker watches every source of the ledger. */
export class QuietWatch {
  /** The first look waits too, for senders that were turned away while no worker ran. */
  #lookedAt = Date.now();
  readonly #raised = new Map<string, number>();

  /** Without `limitMs`, each source has its `usualLimit`. */
  constructor(
    private readonly database: Database,
    private readonly limitMs: number | undefined,
    private readonly log: Log,
  ) {}

  async look(): Promise<void> {
    const { database, limitMs, log } = this;
    if (limitMs === 0 || Date.now() - this.#lookedAt < Math.min(LOOK_EVERY_MS, (limitMs ?? Infinity) / 2)) return;
    this.#lookedAt = Date.now();
    const activity = await sourceActivity(database);
    const known = await sourceMemories<Habits>(
      database,
      activity.map(({ source }) => source),
      HABITS,
    );
    for (const { source, last_at: last, now } of activity) {
      const lastAt = last.getTime();
      const habits = withActivity(known.get(source), lastAt);
      if (known.get(source)?.lastAt !== lastAt) await rememberOfSource(database, source, HABITS, habits);
      const limit = limitMs ?? usualLimit(habits);
      if (now.getTime() - lastAt <= limit || this.#raised.get(source) === lastAt) continue;
      const alarm = sourceQuiet(source, last.toISOString(), limit / 1000);
      if (await recordNotice(database, alarm)) log.error(alarm.message);
      this.#raised.set(source, lastAt);
    }
  }
}

const sourceQuiet = (source: string, since: string, seconds: number): Alarm => ({
  id: `source_quiet:${source}:${since}`,
  name: "source_quiet",
  severity: "medium",
  message: `Nothing has come from ${source} since ${since}. If its agents are running, their records are not arriving.`,
  details: { source, since, limit_seconds: Math.round(seconds) },
});
