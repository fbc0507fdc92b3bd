import type { Database } from "../ledger/database.js";
import { sessionsDue, sessionsWaitingOn } from "../ledger/sessions.js";
import { streamPositions } from "../ledger/streams.js";
import type { LiveSource } from "../model/intake.js";
import type { Ingest } from "./ingest.js";

/** A goal can be out of reach, as when its topic has been deleted. A newer one is never less safe. */
const GOAL_STALLED_MS = 5000;

/** Where the source's streams ended at some time. Once the ledger is there, it holds all sent before then. */
interface Goal {
  time: number;
  ends: Map<string, number>;
  remaining: number;
  nearedAt: number;
}

/** Moves the audit's clock. It follows the source's progress, so that a backlog never expires a grace period. */
export class Sweeper {
  #goal: Goal | undefined;

  constructor(
    private readonly database: Database,
    private readonly ingest: Ingest,
    private readonly source: Pick<LiveSource, "ends"> | undefined,
  ) {}

  /** False while the ledger is behind the source. */
  async sweep(stopped: AbortSignal): Promise<boolean> {
    const time = await this.#reachedTime();
    if (time === undefined) return false;
    while (!stopped.aborted) {
      const due = await sessionsDue(this.database, time);
      if (due.length === 0) break;
      await this.ingest.tick(time, due);
    }
    return true;
  }

  async #reachedTime(): Promise<number | undefined> {
    const now = Date.now();
    this.#goal ??= { time: now, ends: (await this.source?.ends()) ?? new Map(), remaining: 0, nearedAt: now };
    const goal = this.#goal;
    const positions = await streamPositions(this.database, [...goal.ends.keys()]);
    let remaining = 0;
    for (const [stream, end] of goal.ends) remaining += Math.max(0, end - (positions.get(stream) ?? 0));
    if (remaining !== goal.remaining) Object.assign(goal, { remaining, nearedAt: now });
    if (remaining === 0 || now - goal.nearedAt > GOAL_STALLED_MS) this.#goal = undefined;
    return remaining === 0 ? goal.time : undefined;
  }
}

/** These streams have ended, so their sessions need not wait any longer. */
export async function finishStreams(database: Database, ingest: Ingest, streams: string[]): Promise<void> {
  for (;;) {
    const waiting = await sessionsWaitingOn(database, streams);
    if (waiting.length === 0) return;
    await ingest.tick("end_of_input", waiting);
  }
}
