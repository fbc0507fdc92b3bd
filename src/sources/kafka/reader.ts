import { setTimeout as sleep } from "node:timers/promises";
import type { Claim } from "./claim.js";
import type { Claims } from "./claims.js";
import { errorType, isMissingTopic, type Outage } from "./problems.js";
import type { Topic } from "./topic.js";

const RETRY_DELAY_MS = 1000;
const NO_LEADER = -1;

/** One partition's part of a fetch request. */
interface Ask {
  claim: Claim;
  partition: number;
  position: number;
}

/**
 * Moves messages from the brokers to the claims. Each broker has one round under way, a fetch and then its writes,
 * so a slow broker holds up no other, and a slow ledger holds one response per broker in memory.
 */
export class Reader {
  private readonly rounds = new Map<number, Claim[]>();
  private readonly failingLeaders = new Set<number>();
  private isStopped = false;
  /** Makes the reader look for rounds that it can start. */
  wake: () => void = () => {};

  constructor(
    private readonly topic: Topic,
    private readonly claims: Claims,
    private readonly outage: Outage,
  ) {}

  async run(): Promise<void> {
    while (!this.isStopped) {
      const woken = new Promise<void>((resolve) => {
        this.wake = resolve;
      });
      try {
        await this.startRounds();
        await woken;
      } catch (error) {
        await this.backOff(error);
      }
    }
  }

  stop(): void {
    this.isStopped = true;
    this.wake();
  }

  private async startRounds(): Promise<void> {
    if (this.claims.held.length === 0) return;
    const leaders = await this.topic.leaders();
    const busy = new Set([...this.rounds.values()].flat());
    const idle = this.claims.held.filter((claim) => !busy.has(claim));
    const inUse = new Set(leaders.values());
    for (const leader of this.failingLeaders) if (!inUse.has(leader)) this.failingLeaders.delete(leader);
    for (const leader of inUse) {
      const claims = idle.filter((claim) => leaders.get(claim.partition) === leader);
      if (claims.length === 0 || this.rounds.has(leader)) continue;
      this.rounds.set(leader, claims);
      void this.round(leader, claims).then(() => {
        this.rounds.delete(leader);
        this.wake();
      });
    }
  }

  private async round(leader: number, claims: Claim[]): Promise<void> {
    const asks = claims.map((claim) => ({ claim, partition: claim.partition, position: claim.fetchOffset() }));
    try {
      if (leader === NO_LEADER) throw new Error(`no broker leads ${claims.map((claim) => claim.stream).join(", ")}`);
      await this.read(leader, asks).catch(async (error: unknown) => {
        if (errorType(error) !== "OFFSET_OUT_OF_RANGE" || !(await this.returnToRange(leader, asks, error))) throw error;
      });
    } catch (error) {
      for (const claim of claims) claim.noteBreak();
      this.failingLeaders.add(leader);
      await this.backOff(error);
    }
    for (const claim of claims) if (claim.isSuperseded) this.claims.reopen(claim);
  }

  private async read(leader: number, asks: Ask[]): Promise<void> {
    const response = await this.topic.fetch(leader, asks);
    const isIdle =
      response.every(({ messages }) => messages.length === 0) && !asks.some(({ claim }) => claim.needsTopicId);
    const topicId = isIdle ? undefined : await this.topic.id(leader);
    this.failingLeaders.delete(leader);
    if (this.failingLeaders.size === 0) this.outage.ended();
    for (const fetched of response) {
      const ask = asks.find(({ partition }) => partition === fetched.partition);
      if (ask && this.claims.holds(ask.claim))
        await this.claims.guard(ask.claim, ask.claim.take(fetched, ask.position, topicId));
    }
  }

  /** False if the leader finds every position in range: the refusal came from a lagging broker that no longer leads. */
  private async returnToRange(leader: number, asks: Ask[], refusal: unknown): Promise<boolean> {
    const ranges = await this.topic.ranges(asks.map(({ partition }) => partition));
    const topicId = await this.topic.id(leader);
    let hasMoved = false;
    for (const { claim, partition, position } of asks) {
      const range = ranges.get(partition);
      if (!range || !this.claims.holds(claim)) continue;
      const isRefused = partition === (refusal as { partition?: number }).partition;
      if ((await this.claims.guard(claim, claim.returnTo(range, position, topicId, isRefused))) !== false)
        hasMoved = true;
    }
    return hasMoved;
  }

  private async backOff(error: unknown): Promise<void> {
    if (this.isStopped) return;
    // The membership reports a missing topic.
    if (!isMissingTopic(error)) this.outage.failed(error);
    await sleep(RETRY_DELAY_MS, undefined, { ref: false });
  }
}
