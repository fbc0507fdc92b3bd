import { markOf } from "../model/mark.js";
import { StreamMemory } from "../model/stream-memory.js";
import { LogPairing, PREFIX as WAITING_REQUESTS } from "./log-pairing.js";
import { TranscriptPairing } from "./transcript-pairing.js";

/** Concurrent writers can swap or repeat a few numbers. A larger step back is a restart. */
const SEQ_JITTER = 16;

const ENVELOPES = "envelope_log";
const LOG_NAME = "continues";

interface Numbering {
  last: number;
  /** A jump that no session has been told of yet. */
  jumpedFrom?: number;
  /** Where the latest jump since a restart led. */
  jumpedTo?: number;
}

/** What one stream's earlier records tell about its later ones. A lane is one log within the stream. */
export class Pairing {
  readonly transcript: TranscriptPairing;
  readonly log: LogPairing;

  /** Without a `memory`, nothing will be stored. */
  constructor(readonly memory = new StreamMemory([], false)) {
    this.transcript = new TranscriptPairing(memory);
    this.log = new LogPairing(memory);
  }

  /** Follows a log's `seq`, before the record is read. */
  count(lane: string, format: string, seq: number): void {
    const key = `seq:${format}`;
    const { last, jumpedFrom, jumpedTo }: Partial<Numbering> = this.memory.get<Numbering>(key) ?? {};
    const restarted = last !== undefined && ((seq === 1 && last > 1) || seq < last - SEQ_JITTER);
    const jumps = last !== undefined && seq > last + 1;
    if (restarted && format === ENVELOPES) this.log.clear(lane);
    this.memory.set(key, {
      last: restarted ? seq : Math.max(seq, last ?? seq),
      jumpedFrom: jumpedFrom ?? (jumps ? last : undefined),
      jumpedTo: jumps ? seq : restarted ? undefined : jumpedTo,
    });
  }

  get lastJump(): number | undefined {
    return this.memory.get<Numbering>(`seq:${ENVELOPES}`)?.jumpedTo;
  }

  /** Set when the stream goes on from a rotated file: the stream of that log's first file. */
  get logName(): string | undefined {
    return this.memory.get<string>(LOG_NAME);
  }

  /** The number from which the log's `seq` last jumped, once. */
  takeJump(format: string): number | undefined {
    const { jumpedFrom, ...rest } = this.memory.get<Numbering>(`seq:${format}`) ?? {};
    if (jumpedFrom !== undefined) this.memory.set(`seq:${format}`, rest);
    return jumpedFrom;
  }

  /** The session of a log that keeps one chain for all its entries: named after the entry that began the chain. */
  logSession(lane: string, format: string, entryHash: string, begins: boolean): string {
    const known = begins ? undefined : this.memory.get<string>(sessionKey(lane));
    const session = known ?? `${format}:${entryHash.slice(0, 32)}`;
    if (!known) this.setLogSession(lane, session);
    return session;
  }

  setLogSession(lane: string, session: string): void {
    this.memory.set(sessionKey(lane), session);
  }
}

const sessionKey = (lane: string) => `session:${markOf(lane)}`;

/** Lets the stream of a log's next file answer the requests that the file before it left open. */
export function carryOver(earlierStream: string, earlier: StreamMemory, next: StreamMemory): void {
  for (const [key, value] of [...earlier.entries(WAITING_REQUESTS), ...earlier.entries(`seq:${ENVELOPES}`)]) {
    next.set(key, structuredClone(value));
  }
  next.set(LOG_NAME, earlier.get(LOG_NAME) ?? earlierStream);
}
