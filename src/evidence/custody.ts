import { sha256Hex } from "../acs/chain.js";

/** A row of `ledger.notices`. */
export interface StoredNotice {
  id: string;
  seq: number;
  at: Date;
  name: string;
  severity: string;
  session_id: string | null;
  message: string;
  /** JSON. */
  details: string;
}

/** No field can hold a NUL, so the joined text has one reading. `ledger.add_custody_notice` does the same. */
export const noticeDigest = ({ id, at, severity, session_id, message, details }: Omit<StoredNotice, "seq">): string =>
  sha256Hex([id, Number(at), severity, session_id === null ? "" : `=${session_id}`, message, details].join("\0"));

/** The notices that only the database's own functions write. */
export const CUSTODY_NOTICES = [
  "session_erased",
  "records_erased",
  "quarantine_erased",
  "content_expired",
  "hold_added",
  "hold_released",
];

/** The quarantine code of a record that came after its session was erased. Its bytes are not kept. */
export const SESSION_ERASED = "session_erased";

export interface Tombstone {
  kind: "session_erased" | "records_erased" | "content_expired";
  /** Its place in the log. */
  seq: number;
  at: Date;
  details: Record<string, unknown>;
}

/** A batch's place in the log, and when it was written. */
export interface BatchPlace {
  seq: number;
  time: number;
}

export const dayOf = (time: number): string => new Date(time).toISOString().slice(0, 10);

/** What tombstones account for. One that was written against a hold accounts for nothing of the held session. */
export class Custody {
  /** Its place in the log; -1 if there is none. */
  readonly latestTombstone: number = -1;
  readonly #sessions = new Map<string, Tombstone>();
  readonly #records = new Map<string, Map<number, Tombstone>>();
  readonly #quarantine = new Set<string>();
  readonly #days = new Map<string, { tombstone: Tombstone; held: Set<string | null> }[]>();

  /** `notices` are in the order of the log. */
  constructor(notices: StoredNotice[]) {
    const held = new Set<string | null>();
    for (const { name: kind, seq, at, session_id: id, details: text } of notices) {
      const details = detailsOf(text);
      if (!kind.startsWith("hold_")) this.latestTombstone = seq;
      if (kind === "hold_added") held.add(id);
      else if (kind === "hold_released") held.delete(id);
      else if (kind === "content_expired") {
        const day = String(details.day);
        const entry = { tombstone: { kind, seq, at, details } as const, held: new Set(held) };
        this.#days.set(day, [...(this.#days.get(day) ?? []), entry]);
      } else if (id === null || held.has(id)) continue;
      else if (kind === "session_erased") this.#sessions.set(id, { kind, seq, at, details });
      else if (kind === "quarantine_erased") for (const one of listed(details.ids)) this.#quarantine.add(one);
      else if (kind === "records_erased") {
        const numbers = this.#records.get(id) ?? new Map<number, Tombstone>();
        for (const n of listed(details.records)) numbers.set(Number(n), { kind, seq, at, details });
        this.#records.set(id, numbers);
      }
    }
  }

  erasureOf = (sessionId: string): Tombstone | undefined => this.#sessions.get(sessionId);

  erasedQuarantine = (batch: number, n: number): boolean => this.#quarantine.has(`${batch}.${n}`);

  /** The tombstone that names this record of a session's trail. */
  erasedRecord(sessionId: string, n: number): Tombstone | undefined {
    const whole = this.#sessions.get(sessionId);
    return whole && n <= Number(whole.details.records) ? whole : this.#records.get(sessionId)?.get(n);
  }

  /** The tombstone of the batch's day, if it came after the batch. */
  expiryOf({ seq, time }: BatchPlace, sessionId?: string): Tombstone | undefined {
    if (this.#days.size === 0) return undefined;
    const expiry = this.#days.get(dayOf(time))?.find(({ tombstone }) => seq < tombstone.seq);
    return sessionId !== undefined && expiry?.held.has(sessionId) ? undefined : expiry?.tombstone;
  }
}

const listed = (value: unknown): string[] => String(value).split(" ");

function detailsOf(text: string): Tombstone["details"] {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return {};
  }
}
