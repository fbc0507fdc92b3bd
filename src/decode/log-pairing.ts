import type { CheckedRequest } from "../model/fact.js";
import { markOf } from "../model/mark.js";
import type { StreamMemory } from "../model/stream-memory.js";

export const PREFIX = "log:";
/** For each stream, and for each JSON-RPC id in it. The answer to one that has been pushed out is unpaired. */
const MAX_IDS = 20_000;
const MAX_FOR_ONE_ID = 256;
/** A request this much older than an answer that does not name it is not a candidate for that answer. */
const STALE_MS = 600_000;

export const UNPAIRED = -1;
export const AMBIGUOUS = -2;

export interface Pending {
  position: number;
  seq?: number;
  /** When the Guardian logged it. */
  time?: number;
  /** Absent if it could not be read. It still takes its answer, so that no other request does. */
  request?: CheckedRequest;
  /** How many answers could have been its own, or another's. */
  doubts?: number;
}

export interface Clues {
  requestId?: string;
  method?: string;
  time?: number;
  /** The `seq` after the log's latest gap. A request before it may have lost its answer, and this answer its request. */
  jumpedTo?: number;
}

/** Pairs the lines of a Guardian's log, where sessions interleave and clients reuse JSON-RPC ids. It never guesses. */
export class LogPairing {
  /** Oldest first. */
  readonly #keys: Set<string>;

  constructor(private readonly memory: StreamMemory) {
    this.#keys = new Set(memory.entries(PREFIX).map(([key]) => key));
  }

  remember(lane: string, rpcId: string, pending: Pending): void {
    const key = keyOf(lane, rpcId);
    this.#store(key, [...(this.memory.get<Pending[]>(key) ?? []), pending].slice(-MAX_FOR_ONE_ID));
    if (this.#keys.size <= MAX_IDS) return;
    for (const oldest of [...this.#keys].slice(0, MAX_IDS / 4)) this.#store(oldest, []);
  }

  /** The request that a response answers. `known` is its position, if whoever read the whole log has found it. */
  answer(lane: string, rpcId: string, clues: Clues, known?: number): Pending | typeof UNPAIRED | typeof AMBIGUOUS {
    const key = keyOf(lane, rpcId);
    const waiting = this.memory.get<Pending[]>(key) ?? [];
    const candidates = waiting.filter((one) => fits(one, clues) && (known ?? one.position) === one.position);
    const [first] = candidates;
    if (!first) return known === AMBIGUOUS ? AMBIGUOUS : UNPAIRED;
    // Equal requests can take their answers in any order.
    if (known !== undefined || candidates.every(({ request }) => request?.mark === first.request?.mark)) {
      const acrossGap = (first.seq ?? 0) < (clues.jumpedTo ?? 0);
      const sure = known !== undefined || clues.requestId !== undefined || !(first.doubts || acrossGap);
      this.#store(key, settled(waiting.filter((one) => one !== first)));
      return sure ? first : AMBIGUOUS;
    }
    for (const one of candidates) one.doubts = (one.doubts ?? 0) + 1;
    this.#store(key, settled(waiting));
    return AMBIGUOUS;
  }

  /** The Guardian restarted, so no earlier request will be answered. */
  clear(lane: string): void {
    const prefix = PREFIX + laneMark(lane);
    for (const key of this.#keys) if (key.startsWith(prefix)) this.#store(key, []);
  }

  #store(key: string, waiting: Pending[]): void {
    this.#keys.delete(key);
    if (waiting.length === 0) this.memory.delete(key);
    else {
      this.#keys.add(key);
      this.memory.set(key, waiting);
    }
  }
}

function fits({ request, time }: Pending, clues: Clues): boolean {
  if (clues.requestId !== undefined && request?.requestId !== undefined) return request.requestId === clues.requestId;
  if (clues.method !== undefined && request !== undefined && request.method !== clues.method) return false;
  return time === undefined || clues.time === undefined || clues.time - time < STALE_MS;
}

/** Once there have been as many ambiguous answers as requests that they could belong to, none of those still waits. */
function settled(waiting: Pending[]): Pending[] {
  const doubted = waiting.filter(({ doubts }) => doubts);
  return doubted.every(({ doubts = 0 }) => doubts >= doubted.length)
    ? waiting.filter(({ doubts }) => !doubts)
    : waiting;
}

let latest = { lane: "", mark: markOf("") };

function laneMark(lane: string): string {
  if (lane !== latest.lane) latest = { lane, mark: markOf(lane) };
  return latest.mark;
}

/** `rpcId` is short, and as JSON it holds nothing that Postgres refuses. */
const keyOf = (lane: string, rpcId: string) => PREFIX + laneMark(lane) + rpcId;
