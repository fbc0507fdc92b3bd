import { SpanStatusCode, trace } from "@opentelemetry/api";
import type { Keyring } from "../audit/check/keyring.js";
import { read } from "../audit/reader.js";
import type { Tick } from "../audit/tick.js";
import { Pairing } from "../decode/pairing.js";
import { forgetPartitions } from "../ledger/blocks.js";
import { type Database, isBadData, isConflict } from "../ledger/database.js";
import { type Advance, claimStream } from "../ledger/streams.js";
import { reasonOf, UserError } from "../model/errors.js";
import type { Reading } from "../model/fact.js";
import { type Arriving, type Intake, StreamLost, type StreamWriter } from "../model/intake.js";
import type { Log } from "../model/log.js";
import { markOf } from "../model/mark.js";
import { carrierOf, type Raw } from "../model/raw.js";
import type { StreamMemory } from "../model/stream-memory.js";
import type { Committed, Committer, Work } from "./commit.js";
import { Arrivals, countResent } from "./ship/arrivals.js";
import { backOffMs, pause, Waker } from "./waking.js";

const BATCH_RECORDS = 4000;
const BATCH_BYTES = 8 * 1024 * 1024;
/** How long a small batch waits to grow. */
const LINGER_MS = 200;
const MAX_BACK_OFF_MS = 5000;
/** With `patient` off: about 15 seconds. */
const MAX_FAILURES = 8;

export interface IngestOptions {
  database: Database;
  committer: Committer;
  keyring: Keyring;
  log: Log;
  /** Wait out a database outage of any length. */
  patient: boolean;
  onCommit(committed: Committed, readings: Reading[]): void;
}

interface Stream {
  name: string;
  epoch: number;
  committed: number | undefined;
  written: number | undefined;
  memory: StreamMemory;
  pairing: Pairing;
  arrivals: Arrivals;
  lost?: true;
}

interface Queue {
  advances: Map<Stream, Advance>;
  readings: Reading[];
  /** Shipped lines that came again, and are left out. */
  resent: Map<Stream, number>;
  bytes: number;
  since: number;
}

const emptyQueue = (): Queue => ({ advances: new Map(), readings: [], resent: new Map(), bytes: 0, since: 0 });

/** Merges the streams' records into batches. One batch is read and checked while the one before it is written. */
export class Ingest implements Intake {
  readonly #streams = new Map<string, Stream>();
  readonly #changed = new Waker();
  #queue = emptyQueue();
  #flushing = 0;
  #turn: Promise<unknown> = Promise.resolve();
  #draining = false;
  #failure: Error | undefined;

  constructor(private readonly options: IngestOptions) {}

  async open(name: string): Promise<StreamWriter> {
    const earlier = this.#streams.get(name);
    if (earlier) this.#lose(earlier);
    const { epoch, next, memory } = await this.#persist(() => claimStream(this.options.database, name));
    const [pairing, arrivals] = [new Pairing(memory), new Arrivals(memory)];
    const stream: Stream = { name, epoch, committed: next, written: next, memory, pairing, arrivals };
    this.#streams.set(name, stream);
    return {
      get committed() {
        return stream.committed;
      },
      memory,
      write: (records, position) => this.#write(stream, records, position),
      flush: () => this.#flush(stream),
    };
  }

  /** Lets time pass for these sessions. */
  async tick(now: Tick, sessionIds: string[]): Promise<void> {
    await this.#commit({ advances: [], readings: [], tick: { now, sessionIds } });
  }

  get failed(): boolean {
    return this.#failure !== undefined;
  }

  /** Makes every waiting and later call fail, for a shutdown that cannot wait for the database. */
  abort(reason: Error): void {
    this.#failure ??= reason;
    this.#changed.wake();
  }

  async #write(stream: Stream, records: Arriving[], next: number): Promise<void> {
    const { keyring } = this.options;
    let index = 0;
    do {
      while (this.#usable(stream) && this.#isFull()) await this.#changed.wait();
      const queue = this.#queue;
      const { name, epoch, written } = stream;
      const advance: Advance = queue.advances.get(stream) ?? {
        stream: name,
        epoch,
        from: written,
        next,
        memory: new Map(),
        marks: [],
      };
      queue.advances.set(stream, advance);
      queue.since ||= Date.now();
      for (let raw = records[index]; raw && !this.#isFull(); raw = records[++index]) {
        for (const one of stream.arrivals.admit(raw)) queue.readings.push(read(one, stream.pairing, keyring));
        queue.bytes += raw.bytes.length;
        if (!raw.resendable && !raw.via) advance.marks.push(markOfRecord(raw));
      }
      queue.resent.set(stream, (queue.resent.get(stream) ?? 0) + stream.arrivals.takeResent());
      for (const [key, value] of stream.memory.takeChanges()) advance.memory.set(key, value);
      const following = records[index];
      advance.next = following ? carrierOf(following).position : next;
      stream.written = advance.next;
      if (this.#isFull()) this.#changed.wake();
      if (!this.#draining) void this.#drain();
    } while (index < records.length);
  }

  async #flush(stream: Stream): Promise<void> {
    const target = stream.written;
    this.#flushing++;
    this.#changed.wake();
    try {
      while (this.#usable(stream) && (stream.committed ?? -1) < (target ?? -1)) await this.#changed.wait();
    } finally {
      this.#flushing--;
    }
  }

  #usable(stream: Stream): true {
    if (this.#failure) throw this.#failure;
    if (stream.lost) throw new StreamLost(`Another writer has taken over ${stream.name}.`);
    return true;
  }

  #isFull = () => this.#queue.readings.length >= BATCH_RECORDS || this.#queue.bytes >= BATCH_BYTES;

  #lose(stream: Stream): void {
    stream.lost = true;
    this.#queue.resent.delete(stream);
    if (this.#queue.advances.delete(stream)) {
      this.#queue.readings = this.#queue.readings.filter(({ raw }) => carrierOf(raw).stream !== stream.name);
      this.#queue.bytes = this.#queue.readings.reduce((sum, { raw }) => sum + raw.bytes.length, 0);
    }
    this.#changed.wake();
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    try {
      while (this.#queue.advances.size > 0 && !this.#failure) {
        const linger = this.#queue.since + LINGER_MS - Date.now();
        if (linger > 0 && !this.#isFull() && this.#flushing === 0) {
          await this.#changed.wait(linger);
          continue;
        }
        const { advances, readings, resent } = this.#queue;
        this.#queue = emptyQueue();
        this.#changed.wake();
        const { moved } = await this.#commit({ advances: [...advances.values()], readings });
        await this.#countResent(resent, moved);
        // After an uncertain commit that went through, nothing moves: the source reopens, and resumes after it.
        for (const [stream, { next }] of advances) {
          if (moved.has(stream.name)) stream.committed = next;
          else this.#lose(stream);
        }
        this.#changed.wake();
      }
    } catch (error) {
      this.abort(error instanceof Error ? error : new Error(String(error)));
    } finally {
      this.#draining = false;
    }
  }

  async #countResent(resent: Queue["resent"], moved: Set<string>): Promise<void> {
    const { database, onCommit } = this.options;
    const lines = [...resent].reduce((sum, [{ name }, count]) => sum + (moved.has(name) ? count : 0), 0);
    if (lines === 0) return;
    await this.#persist(() => countResent(database, lines));
    onCommit({ moved, seq: undefined, events: [], counts: { records: 0, resent: lines, quarantined: 0 } }, []);
  }

  /** One at a time: the session cache serves one transaction. */
  #commit(work: Work): Promise<Committed> {
    const committed = this.#turn.then(() => this.#persist(() => this.#commitAround(work)));
    this.#turn = committed.catch(() => {});
    return committed;
  }

  async #commitAround(work: Work): Promise<Committed> {
    const { committer, onCommit } = this.options;
    const span = trace.getTracer("acs-trail").startSpan("acs-trail.commit");
    try {
      const committed = await committer.commit(work);
      span.setAttributes({
        "acs_trail.records": committed.counts.records,
        "acs_trail.events": committed.events.length,
      });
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

  async #persist<Result>(attempt: () => Promise<Result>): Promise<Result> {
    const { database, log, patient } = this.options;
    for (let failures = 0; ; ) {
      try {
        const result = await attempt();
        if (failures > 0) log.info("The ledger takes writes again.");
        return result;
      } catch (error) {
        if (this.#failure) throw this.#failure;
        if (isConflict(error)) {
          await pause(backOffMs(0, MAX_BACK_OFF_MS));
          continue;
        }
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

export const markOfRecord = ({ bytes, oversize }: Pick<Raw, "bytes" | "oversize">): string =>
  markOf(oversize?.sha256 ?? bytes);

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
