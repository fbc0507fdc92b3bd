import type { Database } from "../ledger/database.js";
import { UserError } from "../model/errors.js";
import { StreamLost } from "../model/intake.js";
import type { Log } from "../model/log.js";
import { type OnBytes, Rotations } from "./file-records.js";
import { type Importing, importFile } from "./import-file.js";
import { finishStreams } from "./sweep.js";
import { Worker, type WorkerOptions } from "./worker.js";

export interface Imported {
  records: number;
  /** Records that the ledger already had. */
  known: number;
  quarantined: number;
}

type Options = Omit<WorkerOptions, "patient">;

/** Stores files, anchors them and drains the sinks. A file that cannot be read to its end costs only its own rest. */
export async function importFiles(paths: string[], options: Options, onBytes?: OnBytes): Promise<Imported> {
  const { failure, ...imported } = await withWorker(options, async (worker) => {
    const stored = await store(paths, worker, options.database, options.log, onBytes);
    return { records: worker.counts.records, quarantined: worker.counts.quarantined, ...stored };
  });
  if (failure) throw failure;
  return imported;
}

/** Runs a job that ends on a worker of its own, and then anchors and delivers what it stored. */
export async function withWorker<Result>(options: Options, job: (worker: Worker) => Promise<Result>): Promise<Result> {
  const worker = new Worker({ ...options, patient: false });
  try {
    await worker.start();
    const result = await job(worker);
    await worker.drain();
    return result;
  } catch (error) {
    if (!(error instanceof StreamLost)) throw error;
    throw new UserError("Another process is importing the same file, or a commit was cut off. Run the command again.");
  } finally {
    await worker.stop();
  }
}

async function store(paths: string[], { ingest }: Worker, database: Database, log: Log, onBytes?: OnBytes) {
  const importing: Importing = {
    database,
    intake: ingest,
    log,
    onBytes,
    rotations: new Rotations(),
    writers: new Map(),
  };
  let known = 0;
  let failure: UserError | undefined;
  for (const path of paths) {
    try {
      known += await importFile(path, importing);
    } catch (error) {
      if (!(error instanceof UserError) || ingest.failed) throw error;
      if (failure) log.error(failure.message);
      failure = error;
    }
  }
  await Promise.all([...importing.writers.values()].map((writer) => writer.flush()));
  await finishStreams(database, ingest, [...importing.writers.keys()]);
  return { known, failure };
}
