import type { Config } from "../app/config/schema.js";
import { openSinks } from "../app/delivery/open-sinks.js";
import { openLedger, usesServer, workerSettings } from "../app/open.js";
import { startFollowing } from "../app/ship/follow-source.js";
import { pause } from "../app/waking.js";
import { Worker, type WorkerOptions } from "../app/worker.js";
import { canAlterEvidence } from "../ledger/roles.js";
import { reasonOf, UserError } from "../model/errors.js";
import type { Intake, LiveSource } from "../model/intake.js";
import { startKafkaSource } from "../sources/kafka/source.js";

/** Within the 30 seconds that most supervisors allow. Whatever is cut off is picked up at the next start. */
const SHUTDOWN_MS = 20_000;
const SHUTDOWN_DRAIN_MS = 5000;

type ServiceOptions = { config: Config } & Pick<WorkerOptions, "checking" | "log" | "onQuarantined">;

/** The worker, until `stopped`. Rejects if it cannot start, or if a source fails for good. */
export async function runService({ config, ...options }: ServiceOptions, stopped: AbortSignal): Promise<void> {
  const { log } = options;
  const readsKafka = config.kafka.brokers.length > 0;
  if (readsKafka && !usesServer(config)) {
    throw new UserError("Reading Kafka needs --database-url: the embedded store does not sync to disk.");
  }
  const sinks = await openSinks(config, log);
  const database = await openLedger(config, "create");
  const telemetry = config.self_telemetry ? (await import("./telemetry.js")).startTelemetry() : undefined;
  const duties = { ends: () => endsOf(sources), sinks: sinks.map(({ name }) => name) };
  const http = config.http.enabled
    ? (await import("./worker-http.js")).workerHttp(config, database, duties, log)
    : undefined;
  const worker = new Worker({
    ...workerSettings(config),
    ...options,
    database,
    sinks,
    observer: http?.observer,
    patient: true,
  });

  // A wrong broker fails before the worker has made keys or cursors, and no record comes before it has.
  const intake: Intake = { open: (stream) => started.then(() => worker.ingest.open(stream)) };
  const connecting = readsKafka ? startKafkaSource(config.kafka, intake, log) : Promise.resolve(undefined);
  const started: Promise<void> = connecting.then(() => worker.start());
  await started;
  const kafka = await connecting;
  const sources: LiveSource[] = [kafka, await startFollowing(config, worker.ingest, log)].filter(
    (source) => source !== undefined,
  );
  worker.keepTimeBy(duties);
  const isReady = () => Promise.all([database.query("select 1"), kafka?.ends()]);
  const server = await http?.listen({ intake: worker.ingest, isReady });
  if (sources.length === 0 && (server === undefined || database.embedded)) {
    log.warn(
      "No source is configured, so this worker takes no records. " +
        "Give --follow, or with --database-url use Kafka or the HTTP intake.",
    );
  }
  if (!database.embedded && (await canAlterEvidence(database))) {
    log.warn('This database role could change evidence. "acs-trail migrate --worker-role" sets up one that cannot.');
  }
  log.info(`The worker is running. Sinks: ${duties.sinks.join(", ") || "none"}.`);

  await Promise.race([untilAborted(stopped), ...sources.map(({ done }) => done)]);
  log.info("Stopping.");
  const shutDown = async () => {
    await Promise.all([server?.close(), ...sources.map((source) => source.stop())]);
    await Promise.race([worker.drain(0).catch((error) => log.warn(reasonOf(error))), pause(SHUTDOWN_DRAIN_MS)]);
    await worker.stop();
    await telemetry?.shutdown().catch(() => {});
    await database.close();
  };
  const cutOff = async () => {
    await pause(SHUTDOWN_MS);
    log.warn("Stopped without finishing, as a service does not answer. The next start carries on from the ledger.");
  };
  await Promise.race([shutDown(), cutOff()]);
}

const endsOf = async (sources: LiveSource[]) =>
  new Map((await Promise.all(sources.map((source) => source.ends()))).flatMap((ends) => [...ends]));

const untilAborted = (signal: AbortSignal) =>
  new Promise<void>((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve())));
