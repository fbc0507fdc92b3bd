import { collectDefaultMetrics, Registry } from "prom-client";
import type { Database } from "../../ledger/database.js";
import { streamPositions } from "../../ledger/streams.js";
import { readVitals } from "../../ledger/vitals.js";
import { WorkCounters } from "./counters.js";
import { type Duties, gaugesOf } from "./gauges.js";
import { probe } from "./probe.js";

/** For each of two questions in a row. With the token's check, that stays within Prometheus's 10 seconds. */
const ANSWER_WITHIN_MS = 2000;

export interface MetricsOptions extends Duties {
  database: Database;
  /** As `LiveSource.ends`. */
  ends(): Promise<Map<string, number>>;
}

/** One worker's metrics. docs/metrics.md lists them. */
export class Metrics {
  readonly contentType = Registry.PROMETHEUS_CONTENT_TYPE;
  readonly observer = new WorkCounters();
  readonly #gauges: () => Promise<Registry>;

  constructor({ database, ends: askEnds, ...duties }: MetricsOptions) {
    collectDefaultMetrics({ register: this.observer.registry });
    // Their names promise counters, and they are gauges.
    for (const name of ["handles", "requests", "resources"]) {
      this.observer.registry.removeSingleMetric(`nodejs_active_${name}_total`);
    }
    const readEnds = probe(askEnds, ANSWER_WITHIN_MS);
    const readLedger = probe(() => readVitals(database, ANSWER_WITHIN_MS), ANSWER_WITHIN_MS);
    const readProgress = probe(async () => {
      const ends = await readEnds();
      return ends && { ends, positions: await streamPositions(database, [...ends.keys()]) };
    }, 2 * ANSWER_WITHIN_MS);
    this.#gauges = async () => {
      const [vitals, ends, progress] = await Promise.all([readLedger(), readEnds(), readProgress()]);
      return gaugesOf({ vitals, sourceUp: ends !== undefined, progress }, duties);
    };
  }

  /** Answers within seconds, whichever services are down. */
  async scrape(): Promise<string> {
    return Registry.merge([this.observer.registry, await this.#gauges()]).metrics();
  }
}
