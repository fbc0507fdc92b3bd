import { extended } from "../acs/json.js";
import { MemoryDesk } from "../audit/memory-desk.js";
import { assess, hasVerdict } from "../audit/verdict.js";
import { type OcsfOptions, toOcsf } from "../map/ocsf.js";
import { toOtlpJson } from "../map/otlp-json.js";
import { toSpans } from "../map/spans.js";
import type { Event, SessionEvent } from "../model/event.js";
import type { Problem } from "../model/fact.js";
import type { Origin, Raw } from "../model/raw.js";
import type { Checking } from "./checking.js";

/** Keeps a line, which is one export request, far below a receiver's limit. */
const EVENTS_AT_ONCE = 256;
const MAX_REQUEST_LENGTH = 3_000_000;
const WITHOUT_LEDGER = { view: { withoutLedger: true } } as const;

export interface Target {
  /** How many events it waits for, until the input ends. */
  least: number;
  render(events: Event[]): string[];
}

export const ocsfTarget = (options: OcsfOptions): Target => ({
  least: 1,
  render: (events) => events.flatMap((event) => toOcsf(event, options)).map((ocsf) => JSON.stringify(ocsf)),
});

export function otlpTarget(resource: Record<string, string>): Target {
  function render(events: Event[]): string[] {
    const spans = events.flatMap(toSpans);
    if (spans.length === 0) return [];
    const line = JSON.stringify(toOtlpJson(spans, resource));
    const half = events.length >> 1;
    return line.length < MAX_REQUEST_LENGTH || half === 0
      ? [line]
      : [...render(events.slice(0, half)), ...render(events.slice(half))];
  }
  // Requests are always cut at the same events, so the output does not depend on how the input was read.
  return { least: EVENTS_AT_ONCE, render };
}

/** Maps records to lines of JSON, with no store. */
export class Conversion {
  readonly #events: Event[] = [];
  readonly #desk: MemoryDesk;

  constructor(
    private readonly target: Target,
    private readonly checking: Checking,
    private readonly onUnreadable: (origin: Origin, problem: Problem) => void,
  ) {
    const keep = (event: SessionEvent) => this.#events.push(extended(event, WITHOUT_LEDGER));
    this.#desk = new MemoryDesk(keep, checking.rules);
  }

  /** If the input fails, all that it gave comes out first. */
  async *lines(input: AsyncIterable<Raw[]>): AsyncGenerator<string[]> {
    try {
      for await (const raws of this.checking.readers?.ahead(input, (list) => list, this.#desk.depth) ?? input) {
        for (const raw of raws) {
          const { problem } = this.#desk.take(raw, this.checking.keyring, this.checking.policy);
          if (problem) this.onUnreadable(raw.origin, problem);
        }
        yield* this.#flush(this.target.least);
      }
    } catch (error) {
      yield* this.#finish();
      throw error;
    }
    yield* this.#finish();
  }

  get brokenSessions(): number {
    return [...this.#desk.sessions()].filter((one) => hasVerdict(one) && assess(one).verdict === "broken").length;
  }

  #finish(): Generator<string[]> {
    this.#desk.finish();
    return this.#flush(1);
  }

  *#flush(least: number): Generator<string[]> {
    let start = 0;
    for (; this.#events.length - start >= least; start += EVENTS_AT_ONCE) {
      const lines = this.target.render(this.#events.slice(start, start + EVENTS_AT_ONCE));
      if (lines.length > 0) yield lines;
    }
    this.#events.splice(0, start);
  }
}
