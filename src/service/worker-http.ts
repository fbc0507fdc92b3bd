import type { Config } from "../app/config/schema.js";
import { connect } from "../app/open.js";
import { tokenFile } from "../app/token-file.js";
import type { Database } from "../ledger/database.js";
import { tokenTable } from "../ledger/tokens.js";
import type { Log } from "../model/log.js";
import { Metrics, type MetricsOptions } from "./metrics/index.js";
import { type ServerOptions, startServer } from "./server.js";

/** A worker's HTTP side. Its metrics count from the start, and it listens once the worker runs. */
export function workerHttp(
  config: Config,
  database: Database,
  duties: Pick<MetricsOptions, "ends" | "sinks">,
  log: Log,
) {
  const metrics = new Metrics({ database, ...duties, anchors: config.checkpoint.enabled });

  async function listen({ intake, isReady }: Pick<ServerOptions, "intake" | "isReady">) {
    const readers = database.embedded ? undefined : await connect(config, "existing");
    const store = readers
      ? { database: readers, tokens: tokenTable(database), intake }
      : { database, tokens: tokenFile(config.data_dir) };
    const { url, close } = await startServer({ config, ...store, metrics, isReady, log });
    log.info(`Health probes are at ${url}/healthz and /readyz.`);
    if (readers) log.info(`Intake is at ${url}/v1/records and /v1/traces.`);
    log.info(`The console is at ${url}/ and needs a token: acs-trail tokens create NAME --rights read`);
    return { close: () => close().finally(() => readers?.close()) };
  }

  return { observer: metrics.observer, listen };
}
