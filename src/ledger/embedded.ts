import { existsSync } from "node:fs";
import { chmod, mkdir, readdir, readFile, rename, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setFlagsFromString } from "node:v8";
import { PGlite, type PGliteOptions, type Transaction, types } from "@electric-sql/pglite";
import { reasonOf, UserError } from "../model/errors.js";
import type { Database, Sql } from "./database.js";
import { lockFolder } from "./folder-lock.js";

const OPTIONS: PGliteOptions = {
  parsers: { [types.BYTEA]: (text: string) => Buffer.from(text.slice(2), "hex") },
  serializers: { [types.BYTEA]: (bytes: Buffer) => `\\x${bytes.toString("hex")}` },
};

const MAX_WAL_BYTES = 24 * 1024 * 1024;

/** What initdb leaves. The build makes it. */
const BLANK = new URL("../../dist/blank-store.tar.gz", import.meta.url);

const createBlank = async (dataDir?: string) =>
  PGlite.create({ ...OPTIONS, dataDir, loadDataDir: new Blob([await readFile(BLANK)]) });

/** PGlite in a folder of `dataDir`, or in memory if there is none. */
export async function openEmbedded(dataDir: string | undefined): Promise<Database> {
  // By default V8 spends over a second and 80 MB optimising parts of Postgres that hardly run.
  setFlagsFromString("--wasm-tiering-budget=2000000000");
  if (dataDir === undefined) return wrap(await createBlank(), async () => {});
  const folder = resolve(dataDir, "ledger");
  const unlock = await lockFolder(
    join(dataDir, "ledger.lock"),
    `The embedded store in ${dataDir} is in use; it admits one process, so use --database-url to share a ledger.`,
  );
  try {
    if (!existsSync(folder)) await create(folder);
    return wrap(await PGlite.create(folder, OPTIONS), unlock);
  } catch (error) {
    await unlock();
    throw new UserError(`Cannot open the embedded store in ${folder}: ${reasonOf(error)}.`);
  }
}

/** Built aside and then moved, so that an interrupted first run leaves no half-made store. */
async function create(folder: string): Promise<void> {
  const draft = `${folder}.new`;
  await rm(draft, { recursive: true, force: true });
  await mkdir(draft, { mode: 0o700 });
  await (await createBlank(draft)).close();
  // PGlite unpacks files for all to read and write.
  for (const entry of await readdir(draft, { recursive: true, withFileTypes: true }))
    await chmod(join(entry.parentPath, entry.name), entry.isDirectory() ? 0o700 : 0o600);
  await rename(draft, folder);
}

function wrap(engine: PGlite, unlock: () => Promise<void>): Database {
  const transaction: Database["transaction"] = (work) => engine.transaction((inner) => work(sqlOn(inner)));
  return {
    embedded: true,
    query: sqlOn(engine).query,
    transaction: (work) => trimWal(engine).then(() => transaction(work)),
    snapshot: (work) => analyseGrown(engine).then(() => transaction(work)),
    close: () => engine.close().finally(unlock),
  };
}

/** PGlite has no checkpointer, so its WAL would grow to twice the ledger's size, on disk or in memory. */
async function trimWal(engine: PGlite): Promise<void> {
  const { rows } = await engine.query(
    `select from pg_control_checkpoint() where pg_current_wal_insert_lsn() - redo_lsn > ${MAX_WAL_BYTES}`,
  );
  if (rows.length > 0) await engine.exec("checkpoint");
}

/** PGlite has no autovacuum, and without statistics a query can take a thousand times too long. */
async function analyseGrown(engine: PGlite): Promise<void> {
  const { rows } = await engine.query<{ name: string }>(
    `select oid::regclass::text as name from pg_class
     where relnamespace = to_regnamespace('ledger') and relkind = 'r' and relname ~ '^(step|sessions|findings)'
       and pg_relation_size(oid) / 8192 > 2 * relpages`,
  );
  if (rows.length > 0)
    await engine.exec(`set default_statistics_target = 20; analyze ${rows.map(({ name }) => name).join()}`);
}

const sqlOn = (engine: Pick<Transaction, "query" | "exec">): Sql => ({
  query: async <Row>(text: string, values?: unknown[]) => (await engine.query<Row>(text, values)).rows,
  script: async (text) => void (await engine.exec(text)),
  async copy(target, data) {
    await engine.query(`copy ${target} from '/dev/blob' (format binary)`, [], { blob: new Blob([data]) });
  },
});
