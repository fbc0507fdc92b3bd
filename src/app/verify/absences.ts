import type { BatchPlace, Custody, Tombstone } from "../../evidence/custody.js";
import type { Fault, FaultCode } from "../../model/verdict.js";
import type { FaultList } from "./fault-list.js";

const CODES: Record<Tombstone["kind"], FaultCode> = {
  session_erased: "content_erased",
  records_erased: "records_erased",
  content_expired: "content_expired",
};

/** The records of one trail whose content is gone. Each needs a tombstone, or it is missing. */
export class Absences {
  readonly erasure: Tombstone | undefined;
  readonly #faults = new Map<FaultCode, Fault>();
  readonly #ranges: [first: number, last: number][] = [];
  /** Since the latest anchor. Only the next one proves which batch, and so which day, they are of. */
  #pending: number[] = [];

  /** `signed` is how many batches a good checkpoint covers. */
  constructor(
    private readonly sessionId: string,
    private readonly custody: Custody,
    private readonly signed: number,
    private readonly faults: FaultList,
  ) {
    this.erasure = custody.erasureOf(sessionId);
    if (this.erasure) this.#account(this.erasure, undefined, 0);
  }

  /** Returns whether the record's content may be read. */
  note(n: number, isStored: boolean): boolean {
    const tombstone = this.custody.erasedRecord(this.sessionId, n);
    if (tombstone) {
      this.#cover(n);
      this.#account(tombstone, n, 1);
      if (isStored) this.faults.add("erasure_unfinished", { record: n });
    } else if (!isStored) this.#pending.push(n);
    return isStored && !tombstone;
  }

  /** At an anchor, with its batch; or with none, if no anchor follows. */
  settle(batch: BatchPlace | undefined): void {
    const tombstone = batch && this.#pending.length > 0 ? this.custody.expiryOf(batch, this.sessionId) : undefined;
    for (const n of this.#pending) {
      if (tombstone) {
        this.#cover(n);
        this.#account(tombstone, n, 1);
      } else this.faults.add("record_missing", { record: n });
    }
    this.#pending = [];
  }

  covers = (n: number): boolean => this.#ranges.some(([first, last]) => n >= first && n <= last);

  /** What the tombstones say. Empty if the trail is whole. */
  get accounts(): Fault[] {
    return [...this.#faults.values()].map((fault) => ({ ...fault, count: Math.max(fault.count, 1) }));
  }

  #cover(n: number): void {
    const latest = this.#ranges.at(-1);
    if (latest?.[1] === n - 1) latest[1] = n;
    else this.#ranges.push([n, n]);
  }

  #account(tombstone: Tombstone, record: number | undefined, count: number): void {
    const code = tombstone.seq < this.signed ? CODES[tombstone.kind] : "tombstone_unsigned";
    const fault = this.#faults.get(code) ?? { code, count: 0, record, detail: describe(tombstone) };
    fault.count += count;
    this.#faults.set(code, fault);
  }
}

function describe({ kind, seq, at, details: { by, role, reason, verdict } }: Tombstone): string {
  const had = kind === "session_erased" ? ` Its verdict was then: ${verdict ?? "none"}.` : "";
  return `The tombstone is batch ${seq}, written on ${at.toISOString()} by ${by} (role ${role}): ${JSON.stringify(reason)}.${had}`;
}
