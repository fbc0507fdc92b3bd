import { randomBytes, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { appendFile, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { openEmbedded } from "../ledger/embedded.js";
import { migrate } from "../ledger/migrate.js";
import { type LedgerStatus, readStatus } from "../ledger/status.js";
import { toOtlpJson } from "../map/otlp-json.js";
import { type Span, toSpans } from "../map/spans.js";
import { UserError } from "../model/errors.js";
import type { Log } from "../model/log.js";
import { INCIDENT_NAMES, type PlantedIncident, simulate } from "../simulate/traffic.js";
import { openOcsfFileSink } from "../sinks/ocsf-file.js";
import type { Sink } from "../sinks/sink.js";
import { loadChecking, loadSecrets } from "./checking.js";
import { configSchema } from "./config/schema.js";
import { importFiles } from "./import-files.js";
import { workerSettings } from "./open.js";
import { loadTrust } from "./trust.js";
import { verifyLedger } from "./verify/ledger.js";
import type { Report } from "./verify/report.js";

const TRAFFIC = { sessions: 40, steps: 2000, plant: INCIDENT_NAMES };
const KEY_FILE = "demo-hmac.key";

export interface DemoResult {
  /** The value for --hmac-key. */
  hmacKey: string;
  planted: PlantedIncident[];
  status: LedgerStatus;
  report: Report;
}

/** The whole pipeline on synthetic traffic, all within `folder`. It reads no configuration. */
export async function runDemo(folder: string, keepStore: boolean, log: Log): Promise<DemoResult> {
  const keyFile = join(folder, KEY_FILE);
  if (!existsSync(keyFile)) {
    if (existsSync(join(folder, "ledger")) || existsSync(join(folder, "checkpoint"))) {
      throw new UserError(
        `${folder} belongs to a ledger that the demo did not make. Give the demo a folder of its own.`,
      );
    }
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFile(keyFile, randomBytes(32).toString("hex"), { mode: 0o600 });
  }
  const hmacKey = `demo=${keyFile}`;
  const config = configSchema.parse({ data_dir: folder, hmac_key: [hmacKey] });
  const [secret] = (await loadSecrets(config.hmac_key)).get("demo") ?? [];

  log.info(
    `Simulating ${TRAFFIC.steps} steps in ${TRAFFIC.sessions} sessions, with ${TRAFFIC.plant.length} incidents.`,
  );
  const planted: PlantedIncident[] = [];
  const lines = simulate({
    ...TRAFFIC,
    seed: randomUUID(),
    startTime: Date.now() - 3_600_000,
    key: secret && { id: "demo", secret },
    onIncident: (incident) => planted.push(incident),
  });
  const traffic = join(folder, "traffic.jsonl");
  await writeFile(traffic, Array.from(lines, ({ text }) => `${text}\n`).join(""));

  log.info("Starting the embedded Postgres, then verifying, storing, anchoring and exporting.");
  const database = await openEmbedded(keepStore ? folder : undefined);
  try {
    await migrate(database);
    const checking = await loadChecking(config);
    const sinks = [
      await openOcsfFileSink(join(folder, "ocsf.jsonl"), { allowClass: 6002 }),
      spanFile(join(folder, "spans.jsonl")),
    ];
    await importFiles([traffic], {
      ...workerSettings(config),
      database,
      checking,
      sinks,
      log,
      onQuarantined: () => {},
    });
    const question = { sessionIds: undefined, checking, trust: await loadTrust(folder), outside: [] };
    const report = await database.snapshot((sql) => verifyLedger(sql, question));
    return { hmacKey, planted, report, status: await readStatus(database) };
  } finally {
    await database.close();
  }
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
