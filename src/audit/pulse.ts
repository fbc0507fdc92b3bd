import { isStep, PING } from "../acs/protocol.js";
import type { Pair, StepRow } from "../model/pair.js";
import type { MaskedPings, Session } from "../model/session.js";

// Which pings were answered between decision failures. A late record can add either, or take one back, so the answer
// is worked out afresh from the rows as they stand, and cannot depend on the order in which they came.

const BURST_GAP_MS = 60_000;

const isAnsweredPing = ({ method, outcome, errorCode, signature }: StepRow) =>
  method === PING && outcome === "decided" && errorCode === undefined && signature !== "invalid";
const isFailedHook = ({ failure, method }: StepRow) =>
  failure !== undefined && (method === undefined || isStep(method));

/** A pair fails once, at its earliest row, however often its request was sent. */
export function pulseRowsOf({ rows }: Pair): StepRow[] {
  const failed = rows.filter(({ failure }) => failure).sort((a, b) => a.time - b.time);
  return [...failed.slice(0, 1), ...rows.filter(isAnsweredPing)];
}

/** Counts a row that is added, or with -1 withdrawn. */
export function countInPulse(session: Session, row: StepRow, change: number): void {
  if (!isFailedHook(row) && !isAnsweredPing(row)) return;
  session.pulse ??= { pings: 0, failures: 0 };
  const { pulse } = session;
  pulse[row.failure ? "failures" : "pings"] += change;
  if (pulse.masked || (pulse.pings > 0 && pulse.failures > 1)) pulse.staleSince ??= session.touchedAt;
}

/** Takes a session's rows by time. Those of one time may come in any order. */
export class PulseSweep {
  #masked: MaskedPings | undefined;
  #burst: (Omit<MaskedPings, "count"> & { lastTime: number }) | undefined;
  /** Pings since the burst's last failure: before the latest row's time, and at it. */
  #earlier = 0;
  #latest = { time: Number.NEGATIVE_INFINITY, pings: 0 };

  take(row: StepRow): void {
    const { time, requestId } = row;
    if (time > this.#latest.time) {
      this.#earlier += this.#latest.pings;
      this.#latest = { time, pings: 0 };
    }
    if (isAnsweredPing(row)) this.#latest.pings++;
    if (!isFailedHook(row)) return;
    const burst = this.#burst;
    if (!burst || time - burst.lastTime >= BURST_GAP_MS) this.#burst = { time, requestId, lastTime: time };
    else {
      if (time === burst.time && (requestId ?? "") < (burst.requestId ?? "")) burst.requestId = requestId;
      burst.lastTime = time;
      if (this.#earlier > 0) this.#masked ??= { count: 0, time: burst.time, requestId: burst.requestId };
      if (this.#masked) this.#masked.count += this.#earlier;
    }
    this.#earlier = 0;
  }

  settle(session: Session): void {
    if (session.pulse) session.pulse = { ...session.pulse, staleSince: undefined, masked: this.#masked };
  }
}
