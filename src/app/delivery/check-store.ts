import { existsSync } from "node:fs";
import { access, constants } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { parseCheckpoint, verifyCheckpoint } from "../../evidence/checkpoint.js";
import type { Database } from "../../ledger/database.js";
import { readLogHead, treeExtends } from "../../ledger/log.js";
import { migrationFiles, versionOf } from "../../ledger/migrate.js";
import { canAlterEvidence } from "../../ledger/roles.js";
import { quoted } from "../../model/text.js";
import { readKeptCheckpoint } from "../checkpoint-file.js";
import type { Config } from "../config/schema.js";
import { keyFilePath, loadKeys } from "../keys/key-store.js";
import { anchorSettings, connect, usesServer } from "../open.js";
import { attempt, type Check, fault, type Outcome, ok, warning } from "./check-result.js";

/** The store, its schema and role, and the signing keys against what it holds. */
export async function checkStore(config: Config): Promise<Check[]> {
  const opened: { database?: Database; ledger?: Database } = {};
  const checks = await attempt("store", async () => {
    if (!usesServer(config) && !existsSync(join(config.data_dir, "ledger"))) return checkNewFolder(config.data_dir);
    opened.database = await connect(config, "existing");
    return ok(opened.database.embedded ? `The embedded store in ${config.data_dir} opens.` : "Postgres answers.");
  });
  const { database } = opened;
  try {
    if (database) {
      const schema = await attempt("schema", async () => {
        const known = (await migrationFiles()).length;
        const version = await versionOf(database, known);
        if (version > 0) opened.ledger = database;
        return version === known ? ok(`Version ${version}.`) : checkUpgrade(database, version, known);
      });
      checks.push(...schema, ...(await attempt("role", async () => opened.ledger && checkRole(opened.ledger))));
    }
    return [...checks, ...(await attempt("signing keys", () => checkSigningKeys(config, opened.ledger)))];
  } finally {
    await database?.close();
  }
}

async function checkNewFolder(dataDir: string): Promise<Outcome> {
  let nearest = resolve(dataDir);
  while (!existsSync(nearest)) nearest = dirname(nearest);
  // The last dot fails for a file.
  return access(`${nearest}/.`, constants.W_OK).then(
    () => ok(`The first run makes the embedded store in ${dataDir}.`),
    () =>
      fault(
        `Cannot make the embedded store in ${dataDir}: ${nearest} is not a writable folder. Choose another --data-dir.`,
      ),
  );
}

async function checkUpgrade(database: Database, version: number, known: number): Promise<Outcome> {
  const [role] = await database.query<{ may: boolean }>(
    `select coalesce((select pg_has_role(nspowner, 'usage') from pg_namespace where nspname = 'ledger'),
       has_database_privilege(current_database(), 'create')) as may`,
  );
  const state =
    version === 0 ? "The database holds no ledger yet." : `Version ${version}, and this acs-trail needs ${known}.`;
  return role?.may
    ? warning(`${state} The next run of migrate, ingest or serve sets it up.`)
    : fault(`${state} Run "acs-trail migrate" as the database's owner.`);
}

async function checkRole(ledger: Database): Promise<Outcome | undefined> {
  if (ledger.embedded) return undefined;
  if (await canAlterEvidence(ledger)) {
    return warning('It could change evidence. "acs-trail migrate --worker-role" sets up one that cannot.');
  }
  const [role] = await ledger.query<{ may: boolean }>("select has_table_privilege('ledger.trails', 'insert') as may");
  return role?.may
    ? ok("It can add evidence, and cannot change or remove it.")
    : fault('It cannot add evidence. Run "acs-trail migrate --worker-role" for it, as the database\'s owner.');
}

async function checkSigningKeys(config: Config, ledger: Database | undefined): Promise<Outcome> {
  if (!config.checkpoint.enabled) return warning("Checkpoints are turned off, so nothing is anchored.");
  const path = keyFilePath(config.data_dir);
  const keys = await loadKeys(config.data_dir);
  const { origin = null, note = null } = ledger ? await readLogHead(ledger) : {};
  if (!keys && origin === null) return ok(`The first run on a new ledger makes them, in ${path}.`);
  if (!keys) return fault(`The ledger has keys, but ${path} is missing. Copy it from the worker that made it.`);
  const own = keys.signer.origin;
  if (origin !== null && origin !== own) {
    return fault(
      `The ledger's log is ${quoted(origin)}, but ${path} is for ${quoted(own)}. Give every worker the same file.`,
    );
  }
  if (!ledger) return ok(`${path} is for ${own}.`);

  const checked = note === null ? undefined : verifyCheckpoint(note, keys.trust);
  if (checked && "reason" in checked) {
    return fault(
      `The ledger's checkpoint is not by these keys. ${checked.reason} After a rotation, copy the new ${path}.`,
    );
  }
  const keptNote = await readKeptCheckpoint(anchorSettings(config).file);
  const kept = keptNote === undefined ? undefined : parseCheckpoint(keptNote);
  // Read again: a running worker may have signed, and written its file, since.
  const stored = parseCheckpoint((await readLogHead(ledger)).note ?? "");
  if (kept?.origin === own && !(stored && (await treeExtends(ledger, stored, kept)))) {
    return fault(
      'The database has gone back behind this worker\'s last checkpoint. After a restore, run "acs-trail checkpoint --new-log".',
    );
  }
  return ok(
    stored ? `They signed the ledger's checkpoint of ${own}.` : `${path} is for ${own}. Nothing is signed yet.`,
  );
}
