import type { CheckedRequest } from "../model/fact.js";
import { markOf } from "../model/mark.js";
import type { StreamMemory } from "../model/stream-memory.js";

const PREFIX = "transcript:";
/** Requests remembered for each stream. The answer to one that has been pushed out is quarantined as unpaired. */
const MAX_REMEMBERED = 20_000;

interface Remembered {
  lane: string;
  request: CheckedRequest;
  answered?: true;
}

/** Pairs the lines of a transcript, where an answer follows its request. */
export class TranscriptPairing {
  /** By lane and JSON-RPC id, oldest first. */
  readonly #remembered = new Map<string, Remembered>();
  /** The requests on each lane's latest request line. They are kept once answered, as an answer can be withdrawn. */
  readonly #latest = new Map<string, Remembered[]>();
  /** Those of them that have no answer yet. */
  readonly #open = new WeakMap<Remembered[], Set<Remembered>>();

  constructor(private readonly memory: StreamMemory) {
    const position = (one: Remembered) => one.request.where.position;
    const stored = memory.entries<Remembered>(PREFIX).map(([, one]) => one);
    for (const one of stored.sort((a, b) => position(a) - position(b))) this.#index(one);
  }

  remember(one: Remembered): void {
    this.#index(one);
    this.memory.set(storedAs(one), one);
    if (this.#remembered.size > MAX_REMEMBERED) this.#evict();
  }

  #index(one: Remembered): void {
    let latest = this.#latest.get(one.lane);
    if (!latest || latest[0]?.request.where.position !== one.request.where.position) {
      for (const earlier of latest ?? []) if (earlier.answered) this.#forget(earlier);
      latest = [];
      this.#latest.set(one.lane, latest);
      this.#open.set(latest, new Set());
    }
    latest.push(one);
    if (!one.answered) this.#open.get(latest)?.add(one);
    this.#remembered.delete(keyOf(one));
    this.#remembered.set(keyOf(one), one);
  }

  /** The requests that a response answers. One with no id, or alone with an unknown one, answers the line before it. */
  answer(lane: string, rpcId: string | undefined, oneOfSeveral = false): CheckedRequest[] {
    const named = rpcId === undefined ? undefined : this.#remembered.get(`${lane}\n${rpcId}`);
    const latest = this.#latest.get(lane) ?? [];
    const unanswered = this.#open.get(latest) ?? new Set();
    if (!named && rpcId !== undefined && (oneOfSeveral || unanswered.size > 1)) return [];
    const open = named ? [named] : [...unanswered];
    for (const one of open) {
      unanswered.delete(one);
      one.answered = true;
      if (one.request.where.position !== latest[0]?.request.where.position) this.#forget(one);
      else this.memory.set(storedAs(one), one);
    }
    return open.map((one) => one.request);
  }

  latest(lane: string, requestId: unknown): CheckedRequest | undefined {
    return this.#latest.get(lane)?.find((one) => one.request.requestId === requestId)?.request;
  }

  /** Frees a quarter at once, answered requests first. */
  #evict(): void {
    const all = [...this.#remembered.values()];
    const oldest = [...all.filter((one) => one.answered), ...all.filter((one) => !one.answered)];
    for (const one of oldest.slice(0, MAX_REMEMBERED / 4)) {
      this.#forget(one);
      if (this.#latest.get(one.lane)?.[0] === one) this.#latest.delete(one.lane);
    }
  }

  #forget(one: Remembered): void {
    if (this.#remembered.get(keyOf(one)) !== one) return;
    this.#remembered.delete(keyOf(one));
    this.memory.delete(storedAs(one));
  }
}

const storedAs = (one: Remembered) => PREFIX + markOf(keyOf(one));
const keyOf = (one: Remembered) => `${one.lane}\n${one.request.rpcId}`;
