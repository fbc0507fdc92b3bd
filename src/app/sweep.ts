import type { Database } from "../ledger/database.js";
import { sessionsDue, sessionsWaitingOn } from "../ledger/sessions.js";
import { streamPositions } from "../ledger/streams.js";
import type { LiveSource } from "../model/intake.js";
import type { Ingest } from "./ingest.js";

/** Moves the audit's clock. It follows the source's progress, so that a backlog never expires a grace period. */
export class Sweeper {
  /** Where the source's streams ended at some time. Once the ledger is there, it holds all sent before then. */
  #goal: { time: number; ends: Map<string, number> } | undefined;

  constructor(
    private readonly database: Database,
    private readonly ingest: Ingest,
    private readonly source: Pick<LiveSource, "ends"> | undefined,
  ) {}

  async sweep(stopped: AbortSignal): Promise<void> {
    this.#goal ??= { time: Date.now(), ends: (await this.source?.ends()) ?? new Map() };
    const { time, ends } = this.#goal;
    const positions = await streamPositions(this.database, [...ends.keys()]);
    if ([...ends].some(([stream, end]) => (positions.get(stream) ?? 0) < end)) return;
    this.#goal = undefined;
    while (!stopped.aborted) {
      const due = await sessionsDue(this.database, time);
      if (due.length === 0) return;
      await this.ingest.tick(time, due);
    }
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
