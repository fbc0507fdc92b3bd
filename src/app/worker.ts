import { setMaxListeners } from "node:events";
import type { Patience } from "../audit/tick.js";
import { batchCount } from "../ledger/cursors.js";
import type { Database } from "../ledger/database.js";
import { reasonOf, UserError } from "../model/errors.js";
import type { Problem } from "../model/fact.js";
import type { LiveSource } from "../model/intake.js";
import type { Log } from "../model/log.js";
import { carrierOf, type Origin } from "../model/raw.js";
import type { ConfiguredSink } from "../sinks/policy.js";
import { Anchorer, type AnchorSettings, CannotSign, type Occasion } from "./anchor.js";
import type { Checking } from "./checking.js";
import { Committer } from "./commit.js";
import { Delivery } from "./deliver.js";
import { Leases } from "./delivery/leases.js";
import { EventFeed } from "./event-feed.js";
import { boundHeapGrowth } from "./heap.js";
import { Ingest } from "./ingest.js";
import type { Observer, Task } from "./observer.js";
import { QuietWatch } from "./quiet.js";
import { Sweeper } from "./sweep.js";
import { pause } from "./waking.js";

const ANCHOR_EVERY_MS = 500;
const SWEEP_EVERY_MS = 1000;
const CHECK_STREAMS_EVERY_MS = 2000;
const REPEAT_ALARM_MS = 60_000;
/** How long a command that must end waits for a sink that is down. */
const SINK_PATIENCE_MS = 15_000;

export interface WorkerOptions {
  database: Database;
  checking: Checking;
  patience: Patience;
  sinks: ConfiguredSink[];
  /** Undefined turns checkpoints off. */
  anchoring: AnchorSettings | undefined;
  /** How long a source may be silent. Undefined learns it from each source's pauses, and 0 raises no alarm. */
  quietMs?: number;
  log: Log;
  observer?: Observer;
  /** Wait out a database outage of any length. */
  patient: boolean;
  onQuarantined(origin: Origin, problem: Problem): void;
}

/** Ingest, anchoring and delivery on one ledger. `serve` and `ingest` differ only in their sources. */
export class Worker {
  readonly ingest: Ingest;
  /** What this worker has stored. */
  readonly counts = { records: 0, resent: 0, quarantined: 0 };
  readonly #deliveries: Delivery[];
  readonly #anchorer: Anchorer | undefined;
  readonly #stopping = new AbortController();
  readonly #loops: Promise<void>[] = [];
  #anchoring: Promise<unknown> = Promise.resolve();

  constructor(private readonly options: WorkerOptions) {
    // Each sink listens, and Node warns from the eleventh listener on.
    setMaxListeners(0, this.#stopping.signal);
    const { database, checking, patience, sinks, anchoring, log, observer, patient, onQuarantined } = options;
    const feed = new EventFeed(database);
    const leases = new Leases(database, patient);
    this.#deliveries = sinks.map((sink) => new Delivery(sink, { database, feed, leases, log }));
    this.#anchorer = anchoring && new Anchorer(database, anchoring, log);
    this.ingest = new Ingest({
      database,
      committer: new Committer(database, checking.policy, patience, checking.rules),
      keyring: checking.keyring,
      readers: checking.readers,
      log,
      observer,
      patient,
      onCommit: ({ seq, time, events, counts, moved }, readings) => {
        if (seq !== undefined && sinks.length > 0) feed.add(seq, { time, events });
        for (const name of ["records", "resent", "quarantined"] as const) this.counts[name] += counts[name];
        if (counts.quarantined === 0) return;
        for (const { raw, problem } of readings)
          if (problem && moved.has(carrierOf(raw).stream)) onQuarantined(raw.origin, problem);
      },
    });
  }

  async start(): Promise<void> {
    boundHeapGrowth();
    for (const delivery of this.#deliveries) await delivery.register();
    await this.#anchorer?.prepare();
    this.#loops.push(...this.#deliveries.map((delivery) => delivery.run(this.#stopping.signal)));
    // A command that ends reports a failure to sign once, at its end.
    const quiet = !this.options.patient;
    if (this.#anchorer)
      this.#repeat("anchor", "Anchoring", ANCHOR_EVERY_MS, () => this.#anchor({ isRoutine: !quiet }), quiet);
  }

  /** Lets grace periods and idle sessions run out as `source` is read. */
  keepTimeBy(source: Pick<LiveSource, "ends"> | undefined): void {
    const { database, quietMs, log } = this.options;
    const sweeper = new Sweeper(database, this.ingest, source);
    const quietWatch = new QuietWatch(database, quietMs, log);
    this.#repeat("sweep", "Closing idle sessions", SWEEP_EVERY_MS, async () => {
      // A source with a backlog is not quiet, however long ago its last record was stored.
      if (await sweeper.sweep(this.#stopping.signal)) await quietWatch.look();
    });
    this.#repeat("sweep", "Checking the sources' positions", CHECK_STREAMS_EVERY_MS, () =>
      this.ingest.dropStaleStreams(),
    );
  }

  /** Waits until all that is stored is anchored and delivered. Rejects, having done what it can, if that cannot be. */
  async drain(sinkPatienceMs = SINK_PATIENCE_MS): Promise<void> {
    const { database } = this.options;
    const anchoring = await this.#anchorAll().catch((error) =>
      error instanceof CannotSign ? error : Promise.reject(error),
    );
    const batches = await batchCount(database);
    const stuck: string[] = [];
    for (const delivery of this.#deliveries) {
      const reason = await delivery.reach(batches, sinkPatienceMs);
      if (reason !== undefined) stuck.push(`${delivery.sink.name} (${reason})`);
    }
    if (stuck.length > 0) {
      throw new UserError(
        `The records are stored, but not delivered to ${stuck.join(" or ")}. The next run sends them.`,
      );
    }
    if (anchoring) throw new UserError(`The records are stored, but not anchored. ${anchoring.message}`);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    this.ingest.abort(new Error("the worker has stopped"));
    await Promise.all(this.#loops);
    await Promise.all(this.#deliveries.map(({ sink }) => sink.close()));
  }

  #anchor(occasion: Occasion = {}): Promise<number> {
    const anchored = this.#anchoring.then(() => this.#anchorer?.anchor(occasion) ?? Number.POSITIVE_INFINITY);
    this.#anchoring = anchored.catch(() => {});
    return anchored;
  }

  async #anchorAll(): Promise<undefined> {
    const batches = await batchCount(this.options.database);
    while ((await this.#anchor()) < batches) await pause(50);
    // The last checkpoint goes to the sinks, and the batch that carries it is anchored in turn.
    await this.#anchor({ sendNow: true });
    await this.#anchor();
    return undefined;
  }

  #repeat(task: Task, name: string, everyMs: number, job: () => Promise<unknown>, quiet = false): void {
    const { log, observer } = this.options;
    const { signal } = this.#stopping;
    const loop = async () => {
      let told: { level: keyof Log; at: number } | undefined;
      for (await pause(everyMs, signal); !signal.aborted; await pause(everyMs, signal)) {
        try {
          await job();
          if (told) log.info(`${name} works again.`);
          told = undefined;
        } catch (error) {
          if (signal.aborted) return;
          observer?.failed(task);
          const level = error instanceof UserError ? "error" : "warn";
          // A warning of an outage must not hold back what is found once it is over.
          const isNews =
            !told || Date.now() - told.at >= REPEAT_ALARM_MS || (level === "error" && told.level === "warn");
          if (quiet || !isNews) continue;
          told = { level, at: Date.now() };
          log[level](
            error instanceof UserError ? error.message : `${name} failed, and is tried again: ${reasonOf(error)}`,
          );
        }
      }
    };
    this.#loops.push(loop());
  }
}
