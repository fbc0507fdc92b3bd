import { setTimeout as sleep } from "node:timers/promises";
import { type Intake, StreamLost } from "../../model/intake.js";
import type { Log } from "../../model/log.js";
import { Claim } from "./claim.js";

/** If the stream went to the partition's new owner, the group has time to tell us before we take it back. */
const REOPEN_DELAY_MS = 1000;

/** An assigned partition. It has no claim while its stream is being opened. */
interface Slot {
  claim?: Claim;
  committedAtLastLook?: number;
  isWatched?: boolean;
}

/** Keeps a claim on each partition that the group assigns to this worker. */
export class Claims {
  private readonly slots = new Map<number, Slot>();
  private readonly flushes = new Set<Promise<void>>();
  private isClosed = false;

  constructor(
    private readonly topic: string,
    private readonly intake: Intake,
    private readonly log: Log,
    private readonly listener: { opened(): void; failed(error: unknown): void },
  ) {}

  get held(): Claim[] {
    return [...this.slots.values()].flatMap((slot) => slot.claim ?? []);
  }

  holds(claim: Claim): boolean {
    return !this.isClosed && this.slots.get(claim.partition)?.claim === claim;
  }

  assign(partitions: number[]): void {
    if (this.isClosed) return;
    const revoked = [...this.slots].filter(([partition]) => !partitions.includes(partition));
    const added = partitions.filter((partition) => !this.slots.has(partition));
    for (const [partition, { claim }] of revoked) {
      this.slots.delete(partition);
      if (claim) this.flush(claim);
    }
    for (const partition of added) void this.open(partition);
    if (revoked.length + added.length === 0) return;
    const list = partitions.toSorted((a, b) => a - b).join(", ") || "none";
    this.log.info(`Partitions of the Kafka topic ${this.topic} assigned to this worker: ${list}.`);
  }

  /** Awaits a call to the claim's writer. Never rejects: a lost stream is opened again, and anything else is fatal. */
  async guard<Result>(claim: Claim, call: Promise<Result>): Promise<Result | undefined> {
    try {
      return await call;
    } catch (error) {
      if (!(error instanceof StreamLost)) this.listener.failed(error);
      else if (this.holds(claim)) {
        this.log.warn(`The ledger took ${claim.stream} from this worker. Reading resumes from the ledger's position.`);
        this.reopen(claim);
      }
      return undefined;
    }
  }

  reopen(claim: Claim): void {
    if (this.holds(claim)) void this.open(claim.partition, REOPEN_DELAY_MS);
  }

  /** A stream can be lost after its last write. On a quiet partition, only a flush would show it. */
  watchQuiet(): void {
    for (const slot of this.slots.values()) {
      const { claim } = slot;
      if (!claim || slot.isWatched) continue;
      const isQuiet = claim.committed === slot.committedAtLastLook;
      slot.committedAtLastLook = claim.committed;
      if (!isQuiet) continue;
      slot.isWatched = true;
      void this.guard(claim, claim.flush()).then(() => {
        slot.isWatched = false;
      });
    }
  }

  /** Takes nothing more, and waits until what was taken is durable. */
  async close(): Promise<void> {
    this.isClosed = true;
    for (const claim of this.held) this.flush(claim);
    await Promise.all(this.flushes);
  }

  private flush(claim: Claim): void {
    const flush = this.guard(claim, claim.flush()).finally(() => this.flushes.delete(flush));
    this.flushes.add(flush);
  }

  private async open(partition: number, delayMs = 0): Promise<void> {
    const slot: Slot = {};
    this.slots.set(partition, slot);
    const isWanted = () => !this.isClosed && this.slots.get(partition) === slot;
    try {
      if (delayMs > 0) await sleep(delayMs, undefined, { ref: false });
      if (!isWanted()) return;
      slot.claim = await Claim.open(this.intake, this.topic, partition);
      this.listener.opened();
    } catch (error) {
      if (isWanted()) this.listener.failed(error);
    }
  }
}
