import type { Database } from "../ledger/database.js";
import { UserError } from "../model/errors.js";
import { StreamLost } from "../model/intake.js";
import type { Log } from "../model/log.js";
import type { OnBytes } from "./file-records.js";
import { type Importing, importFile } from "./import-file.js";
import { finishStreams } from "./sweep.js";
import { Worker, type WorkerOptions } from "./worker.js";

export interface Imported {
  records: number;
  /** Records that the ledger already had. */
  skipped: number;
  quarantined: number;
}

/** Stores files, anchors them and drains the sinks. A file that cannot be read to its end costs only its own rest. */
export async function importFiles(
  paths: string[],
  options: Omit<WorkerOptions, "patient">,
  onBytes?: OnBytes,
): Promise<Imported> {
  const { database, log } = options;
  const worker = new Worker({ ...options, patient: false });
  try {
    await worker.start();
    const { skipped, failure } = await store(paths, worker, database, log, onBytes);
    await worker.drain();
    if (failure) throw failure;
    return { records: worker.counts.records, skipped, quarantined: worker.counts.quarantined };
  } catch (error) {
    if (!(error instanceof StreamLost)) throw error;
    throw new UserError("Another process is importing the same file, or a commit was cut off. Run the command again.");
  } finally {
    await worker.stop();
  }
}

async function store(paths: string[], { ingest }: Worker, database: Database, log: Log, onBytes?: OnBytes) {
  const importing: Importing = { database, intake: ingest, log, onBytes, writers: new Map() };
  let skipped = 0;
  let failure: UserError | undefined;
  for (const path of paths) {
    try {
      skipped += await importFile(path, importing);
    } catch (error) {
      if (!(error instanceof UserError) || ingest.failed) throw error;
      if (failure) log.error(failure.message);
      failure = error;
    }
  }
  await Promise.all([...importing.writers.values()].map((writer) => writer.flush()));
  await finishStreams(database, ingest, [...importing.writers.keys()]);
  return { skipped, failure };
}
