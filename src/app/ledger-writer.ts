import { SpanStatusCode, trace } from "@opentelemetry/api";
import { forgetPartitions } from "../ledger/blocks.js";
import { type Database, isBadData, isConflict } from "../ledger/database.js";
import { writeNotice } from "../ledger/notices.js";
import { type Advance, advanceStreams } from "../ledger/streams.js";
import type { Alarm } from "../model/alarms.js";
import { reasonOf, UserError } from "../model/errors.js";
import type { Reading } from "../model/fact.js";
import type { Log } from "../model/log.js";
import type { Committed, Committer, Work } from "./commit.js";
import type { Observer } from "./observer.js";
import { backOffMs, pause } from "./waking.js";

const MAX_BACK_OFF_MS = 5000;
/** With `patient` off: about 15 seconds. */
const MAX_FAILURES = 8;

export interface WriterOptions {
  database: Database;
  committer: Committer;
  log: Log;
  /** Wait out a database outage of any length. */
  patient: boolean;
  observer?: Observer;
  onCommit(committed: Committed, readings: Reading[]): void;
}

/** Gets work into the ledger through conflicts, outages and records that it cannot take. */
export class LedgerWriter {
  /** Once set, nothing is tried again. */
  failure: Error | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(private readonly options: WriterOptions) {}

  /** One at a time: the session cache serves one transaction. */
  commit(work: Work): Promise<Committed> {
    return this.#inTurn(() => this.#commitAround(work));
  }

  /** False, with no alarm, if the stream is another writer's: that one may have read what this one finds gone. */
  async skip(advance: Advance, alarm: Alarm): Promise<boolean> {
    const { database, log } = this.options;
    let isRaised = false;
    const hasMoved = await this.#inTurn(() =>
      database.transaction(async (sql) => {
        if ((await advanceStreams(sql, [advance])).size === 0) return false;
        if (await writeNotice(sql, alarm)) isRaised = true;
        return true;
      }),
    );
    if (isRaised) log.error(alarm.message);
    return hasMoved;
  }

  #inTurn<Result>(attempt: () => Promise<Result>): Promise<Result> {
    const result = this.#turn.then(() => this.persist(attempt));
    this.#turn = result.catch(() => {});
    return result;
  }

  async #commitAround(work: Work): Promise<Committed> {
    const { committer, observer, onCommit } = this.options;
    const began = performance.now();
    const span = trace.getTracer("acs-trail").startSpan("acs-trail.commit");
    try {
      const committed = await committer.commit(work);
      span.setAttributes({
        "acs_trail.records": committed.counts.records,
        "acs_trail.events": committed.events.length,
      });
      observer?.committed(committed, (performance.now() - began) / 1000);
      onCommit(committed, work.readings);
      return committed;
    } catch (error) {
      span.setStatus({ code: SpanStatusCode.ERROR });
      if (!isCausedByData(error) || !(await quarantineCulprit(committer, work))) throw error;
      return await this.#commitAround(work);
    } finally {
      span.end();
    }
  }

  async persist<Result>(attempt: () => Promise<Result>): Promise<Result> {
    const { database, log, observer, patient } = this.options;
    for (let failures = 0; ; ) {
      try {
        const result = await attempt();
        if (failures > 0) log.info("The ledger takes writes again.");
        return result;
      } catch (error) {
        if (this.failure) throw this.failure;
        if (isConflict(error)) {
          await pause(backOffMs(0, MAX_BACK_OFF_MS));
          continue;
        }
        observer?.failed("write");
        const reason = `Cannot write to the ledger: ${reasonOf(error)}.`;
        if (!patient && (database.embedded || failures >= MAX_FAILURES)) {
          throw new UserError(`${reason} Run the command again: it carries on from what was stored.`);
        }
        if (failures % 12 === 0) log.error(`${reason} Trying again; the records wait at their source.`);
        forgetPartitions(database);
        await pause(backOffMs(failures++, MAX_BACK_OFF_MS));
      }
    }
  }
}

const isCausedByData = (error: unknown) =>
  isBadData(error) || error instanceof TypeError || error instanceof RangeError;

/** A record that the audit or the database cannot take must not stall its stream. Finds the first by halving. */
async function quarantineCulprit(committer: Committer, work: Work): Promise<boolean> {
  const fails = (count: number) =>
    committer.rehearse({ ...work, readings: work.readings.slice(0, count) }).then(
      () => false,
      (error) => isCausedByData(error) || Promise.reject(error),
    );
  let [good, bad] = [0, work.readings.length];
  if ((await fails(good)) || !(await fails(bad))) return false;
  while (bad - good > 1) {
    const middle = (good + bad) >> 1;
    if (await fails(middle)) bad = middle;
    else good = middle;
  }
  const culprit = work.readings[good];
  if (!culprit || culprit.facts.length === 0) return false;
  const reason = "The ledger could not take what was derived from the record. Please report this.";
  work.readings[good] = { raw: culprit.raw, facts: [], problem: { code: "internal_error", reason } };
  return true;
}
