import { randomBytes, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { appendFile, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { openEmbedded } from "../ledger/embedded.js";
import { migrate } from "../ledger/migrate.js";
import { type LedgerStatus, readStatus } from "../ledger/status.js";
import { toOtlpJson } from "../map/otlp-json.js";
import { type Span, toSpans } from "../map/spans.js";
import { MAX_PAGE } from "../model/answers/common.js";
import type { Finding } from "../model/answers/findings.js";
import { UserError } from "../model/errors.js";
import type { Log } from "../model/log.js";
import type { PlantedIncident } from "../simulate/traffic.js";
import { openOcsfFileSink } from "../sinks/ocsf-file.js";
import type { Sink } from "../sinks/sink.js";
import { loadChecking, loadSecrets } from "./checking.js";
import { type Config, configSchema } from "./config/schema.js";
import { DEMO_RULES, demoTraffic } from "./demo-traffic.js";
import { importFiles } from "./import-files.js";
import { workerSettings } from "./open.js";
import { listFindings } from "./query/findings.js";
import { loadTrust } from "./trust.js";
import { verifyLedger } from "./verify/ledger.js";
import type { Report } from "./verify/report.js";
import type { WorkerOptions } from "./worker.js";

const KEY_FILE = "demo-hmac.key";

export interface DemoResult {
  /** The value for --hmac-key. */
  hmacKey: string;
  planted: PlantedIncident[];
  status: LedgerStatus;
  report: Report;
  findings: Finding[];
}

/** A worker's settings and store, for as long as `use` takes. */
export interface DemoStore {
  config: Config;
  worker: Omit<WorkerOptions, "patient" | "sinks">;
  openSinks(): Promise<Sink[]>;
}

/** The whole pipeline on synthetic traffic, all within `folder`. It reads no configuration. */
export async function runDemo(
  { folder, keepStore, log }: { folder: string; keepStore: boolean; log: Log },
  use: (result: DemoResult, store: DemoStore) => Promise<void>,
): Promise<void> {
  const hmacKey = `demo=${await demoKeyFile(folder)}`;
  const config = configSchema.parse({ data_dir: folder, hmac_key: [hmacKey], rules: DEMO_RULES });
  const [secret] = (await loadSecrets(config.hmac_key)).get("demo") ?? [];

  const { lines, planted } = demoTraffic(secret && { id: "demo", secret }, randomUUID(), Date.now());
  log.info(`Simulated a day of traffic: ${lines.length} records, with ${planted.length} incidents.`);
  const traffic = join(folder, "traffic.jsonl");
  await writeFile(traffic, lines.map((line) => `${line}\n`).join(""));

  log.info("Starting the embedded Postgres, then verifying, storing, anchoring and exporting.");
  const database = await openEmbedded(keepStore ? folder : undefined);
  try {
    await migrate(database);
    const checking = await loadChecking(config);
    const worker = { ...workerSettings(config), database, checking, log, onQuarantined: () => {} };
    const openSinks = async () => [
      await openOcsfFileSink(join(folder, "ocsf.jsonl"), { allowClass: 6002 }),
      spanFile(join(folder, "spans.jsonl")),
    ];
    await importFiles([traffic], { ...worker, sinks: await openSinks() });
    const question = { sessionIds: undefined, checking, trust: await loadTrust(folder), outside: [] };
    const report = await database.snapshot((sql) => verifyLedger(sql, question));
    const { items: findings } = await listFindings(database, { limit: MAX_PAGE });
    await use(
      { hmacKey, planted, report, findings, status: await readStatus(database) },
      { config, worker, openSinks },
    );
  } finally {
    await database.close();
  }
}

async function demoKeyFile(folder: string): Promise<string> {
  const keyFile = join(folder, KEY_FILE);
  if (existsSync(keyFile)) return keyFile;
  if (existsSync(join(folder, "ledger")) || existsSync(join(folder, "checkpoint"))) {
    throw new UserError(`${folder} belongs to a ledger that the demo did not make. Give the demo a folder of its own.`);
  }
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeFile(keyFile, randomBytes(32).toString("hex"), { mode: 0o600 });
  return keyFile;
}

/** The demo has no OTLP receiver to send to, so it keeps the export requests. */
const spanFile = (path: string): Sink<Span> => ({
  name: "demo-spans",
  limits: { items: 512, bytes: Number.POSITIVE_INFINITY },
  encode: toSpans,
  sizeOf: () => 0,
  send: (spans) =>
    appendFile(path, `${JSON.stringify(toOtlpJson(spans, { "service.name": "acs-trail" }))}\n`).then(
      () => ({ status: "delivered" }),
      (error: Error) => ({ status: "hold", reason: error.message }),
    ),
  probe: async () => undefined,
  close: async () => {},
});
