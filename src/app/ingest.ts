import { setImmediate as nextTurn } from "node:timers/promises";
import { read } from "../audit/reader.js";
import type { Tick } from "../audit/tick.js";
import { carryOver, Pairing } from "../decode/pairing.js";
import { type Advance, claimStream, streamStates } from "../ledger/streams.js";
import type { Alarm } from "../model/alarms.js";
import type { Reading } from "../model/fact.js";
import { type Arriving, type Intake, StreamLost, type StreamWriter } from "../model/intake.js";
import { markOf } from "../model/mark.js";
import { carrierOf, type Raw } from "../model/raw.js";
import type { StreamMemory } from "../model/stream-memory.js";
import type { Checking } from "./checking.js";
import { withRoomFor } from "./heap.js";
import { LedgerWriter, type WriterOptions } from "./ledger-writer.js";
import { Arrivals } from "./ship/arrivals.js";
import { Waker } from "./waking.js";

const BATCH_RECORDS = 3000;
const BATCH_BYTES = 6 * 1024 * 1024;
/** How long a small batch waits to grow. */
const LINGER_MS = 200;
/** Reading gives way to a commit this often. Else it would use up the commit's short waits, and leave the long ones idle. */
const TURN_MS = 1;

export type IngestOptions = WriterOptions & Pick<Checking, "keyring" | "readers">;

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
  bytes: number;
  since: number;
}

const emptyQueue = (): Queue => ({ advances: new Map(), readings: [], bytes: 0, since: 0 });

const advanceOf = ({ name, epoch, written }: Stream, next: number): Advance => ({
  stream: name,
  epoch,
  from: written,
  next,
  memory: new Map(),
  marks: [],
  resent: 0,
});

/** Merges the streams' records into batches. One batch is read and checked while the one before it is written. */
export class Ingest implements Intake {
  /** Held weakly: a stream that its source has let go of, with nothing queued, needs no replacing. */
  readonly #streams = new Map<string, WeakRef<Stream>>();
  readonly #released = new FinalizationRegistry<string>((name) => {
    if (!this.#streams.get(name)?.deref()) this.#streams.delete(name);
  });
  readonly #changed = new Waker();
  #queue = emptyQueue();
  #flushing = 0;
  #draining = false;
  #committing = false;
  readonly #writer: LedgerWriter;

  constructor(private readonly options: IngestOptions) {
    this.#writer = new LedgerWriter(options);
  }

  async open(name: string, continues?: string): Promise<StreamWriter> {
    const earlier = this.#streams.get(name)?.deref();
    if (earlier) this.#lose(earlier);
    const { epoch, next, memory } = await this.#writer.persist(() => claimStream(this.options.database, name));
    const before = continues === undefined || next !== undefined ? undefined : this.#streams.get(continues)?.deref();
    if (before) carryOver(before.name, before.memory, memory);
    const [pairing, arrivals] = [new Pairing(memory), new Arrivals(memory)];
    const stream: Stream = { name, epoch, committed: next, written: next, memory, pairing, arrivals };
    this.#streams.set(name, new WeakRef(stream));
    this.#released.register(stream, name);
    return {
      get committed() {
        return stream.committed;
      },
      memory,
      write: (records, position) => this.#write(stream, records, position),
      skip: (position, alarm) => this.#skip(stream, position, alarm),
      flush: () => this.#flush(stream),
    };
  }

  /** Lets time pass for these sessions. */
  async tick(now: Tick, sessionIds: string[]): Promise<void> {
    await this.#writer.commit({ advances: [], readings: [], tick: { now, sessionIds } });
  }

  /**
   * Gives up the streams that another writer has taken, or that a restore has taken back. A write would show that too,
   * but a source that has nothing new would never read again what the ledger now lacks.
   */
  async dropStaleStreams(): Promise<void> {
    const open = [...this.#streams.values()].flatMap((held) => held.deref() ?? []).filter(({ lost }) => !lost);
    // Noted before the query, as a commit may land meanwhile.
    const committed = new Map(open.map((stream) => [stream, stream.committed ?? -1]));
    if (open.length === 0) return;
    const states = await streamStates(
      this.options.database,
      open.map(({ name }) => name),
    );
    for (const [stream, position] of committed) {
      const state = states.get(stream.name);
      if (state?.epoch !== stream.epoch || (state.next ?? -1) < position) this.#lose(stream);
    }
  }

  get failed(): boolean {
    return this.#writer.failure !== undefined;
  }

  /** Makes every waiting and later call fail, for a shutdown that cannot wait for the database. */
  abort(reason: Error): void {
    this.#writer.failure ??= reason;
    this.#changed.wake();
  }

  async #write(stream: Stream, records: Arriving[], next: number): Promise<void> {
    const { keyring, readers } = this.options;
    const finishReading = readers?.start(records, "full");
    if (finishReading) {
      // While the queue is full, the other threads do it all.
      while (this.#isFull() && !this.#writer.failure && !stream.lost) await this.#changed.wait();
      await finishReading(() => this.#committing);
    }
    let index = 0;
    do {
      if (index > 0) await nextTurn();
      while (this.#usable(stream) && this.#isFull()) await this.#changed.wait();
      const queue = this.#queue;
      const advance = queue.advances.get(stream) ?? advanceOf(stream, next);
      queue.advances.set(stream, advance);
      queue.since ||= Date.now();
      const turnEndsAt = performance.now() + TURN_MS;
      for (let raw = records[index]; raw && !this.#isFull(); raw = records[index]) {
        index++;
        for (const one of stream.arrivals.admit(raw))
          queue.readings.push(withRoomFor(one.bytes.length, () => read(one, stream.pairing, keyring)));
        queue.bytes += raw.bytes.length;
        if (!raw.resendable && !raw.via) advance.marks.push(markOfRecord(raw));
        if (this.#committing && performance.now() > turnEndsAt) break;
      }
      advance.resent += stream.arrivals.takeResent();
      for (const [key, value] of stream.memory.takeChanges()) advance.memory.set(key, value);
      const following = records[index];
      advance.next = following ? carrierOf(following).position : next;
      stream.written = advance.next;
      if (this.#isFull()) this.#changed.wake();
      if (!this.#draining) void this.#drain();
    } while (index < records.length);
  }

  async #skip(stream: Stream, next: number, alarm: Alarm): Promise<void> {
    await this.#flush(stream);
    if (await this.#writer.skip(advanceOf(stream, next), alarm)) stream.committed = stream.written = next;
    else this.#lose(stream);
    this.#usable(stream);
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
    if (this.#writer.failure) throw this.#writer.failure;
    if (stream.lost) throw new StreamLost(`Another writer has taken over ${stream.name}.`);
    return true;
  }

  #isFull = () => this.#queue.readings.length >= BATCH_RECORDS || this.#queue.bytes >= BATCH_BYTES;

  #lose(stream: Stream): void {
    stream.lost = true;
    if (this.#queue.advances.delete(stream)) {
      this.#queue.readings = this.#queue.readings.filter(({ raw }) => carrierOf(raw).stream !== stream.name);
      this.#queue.bytes = this.#queue.readings.reduce((sum, { raw }) => sum + raw.bytes.length, 0);
    }
    this.#changed.wake();
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    try {
      while (this.#queue.advances.size > 0 && !this.#writer.failure) {
        const linger = this.#queue.since + LINGER_MS - Date.now();
        if (linger > 0 && !this.#isFull() && this.#flushing === 0) {
          await this.#changed.wait(linger);
          continue;
        }
        const { advances, readings } = this.#queue;
        this.#queue = emptyQueue();
        this.#changed.wake();
        this.#committing = true;
        const { moved } = await this.#writer.commit({ advances: [...advances.values()], readings });
        this.#committing = false;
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
      this.#draining = this.#committing = false;
    }
  }
}

export const markOfRecord = ({ bytes, oversize }: Pick<Raw, "bytes" | "oversize">): string =>
  markOf(oversize?.sha256 ?? bytes);
