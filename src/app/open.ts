import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Database } from "../ledger/database.js";
import { migrate, versionOf } from "../ledger/migrate.js";
import { UserError } from "../model/errors.js";
import type { AnchorSettings } from "./anchor.js";
import type { Config } from "./config/schema.js";
import { readSmallFile } from "./keys/read-small-file.js";

// Turns the configuration into open things. Each driver is loaded only when it is used, to keep start-up short.

export const usesServer = (config: Config): boolean => Boolean(config.database_url ?? config.database_url_file);

/** With `existing`, a place that holds no ledger is an error: a mistyped path must not look like an empty ledger. */
export async function openLedger(config: Config, mode: "create" | "existing"): Promise<Database> {
  const database = await connect(config, mode);
  try {
    if (mode === "existing" && (await versionOf(database)) === 0) throw new UserError("That database holds no ledger.");
    await migrate(database);
    return database;
  } catch (error) {
    await database.close();
    throw error;
  }
}

export async function withLedger<Result>(
  config: Config,
  mode: "create" | "existing",
  use: (database: Database) => Promise<Result>,
): Promise<Result> {
  const database = await openLedger(config, mode);
  return use(database).finally(() => database.close());
}

/** Unlike `openLedger`, leaves the schema as it is. */
export async function connect(config: Config, mode: "create" | "existing"): Promise<Database> {
  const { database_url: given, database_url_file: file, data_dir: dataDir } = config;
  const url = given ?? (file && String(await readSmallFile(file, "the database URL file", 65_536)).trim());
  if (url !== undefined) return (await import("../ledger/postgres.js")).connectPostgres(url);
  if (mode === "existing" && !existsSync(join(dataDir, "ledger"))) {
    throw new UserError(
      `There is no ledger in ${dataDir}. Give --data-dir or --database-url, or run "acs-trail ingest" first.`,
    );
  }
  return (await import("../ledger/embedded.js")).openEmbedded(dataDir);
}

export const anchorSettings = ({ data_dir: dataDir, checkpoint }: Config): AnchorSettings => ({
  dataDir,
  file: checkpoint.file ?? join(dataDir, "checkpoint"),
  sendEveryMs: checkpoint.send_every_seconds * 1000,
});

export const workerSettings = (config: Config) => ({
  patience: { graceMs: config.grace_seconds * 1000, idleMs: config.idle_seconds * 1000 },
  quietMs: config.quiet_seconds && config.quiet_seconds * 1000,
  anchoring: config.checkpoint.enabled ? anchorSettings(config) : undefined,
});
