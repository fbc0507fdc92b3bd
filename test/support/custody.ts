import { join } from "node:path";
import { vi } from "vitest";
import { importFiles } from "../../src/app/import-files.js";
import { loadTrust } from "../../src/app/trust.js";
import { type LedgerQuestion, verifyLedger } from "../../src/app/verify/ledger.js";
import { expand } from "../../src/ledger/compression.js";
import type { Database, Sql } from "../../src/ledger/database.js";
import { migrate } from "../../src/ledger/migrate.js";
import { grantDuty } from "../../src/ledger/roles.js";
import { toLines } from "../../src/simulate/records.js";
import { SessionBuilder, type SessionOptions } from "../../src/simulate/session-builder.js";
import { checkingWith, fileOf, KEY, Ledger, query, withDatabase } from "./ledger.js";
import { freshName, services } from "./services.js";

export const DAY_MS = 86_400_000;
export const quiet = { info() {}, warn() {}, error() {} };

export async function newRole(options = "") {
  const name = freshName();
  await query(services.databaseUrl, `create role ${name} login password '${name}' ${options}`);
  return name;
}

export const roleOf = ({ url }: Ledger) => new URL(url).username;

/** One ledger under an owner that is no superuser, and under each duty's role. Only the worker has the keys. */
export async function ledgerWithRoles() {
  const { url } = await Ledger.fresh();
  const another = async () => {
    const role = await newRole();
    return new Ledger(Object.assign(new URL(url), { username: role, password: role }).href);
  };
  const [owner, worker, reader, eraser, holder] = [
    await another(),
    await another(),
    await another(),
    await another(),
    await another(),
  ];
  await query(services.databaseUrl, `alter database ${new URL(url).pathname.slice(1)} owner to ${roleOf(owner)}`);
  await withDatabase(owner.url, async (database) => {
    await migrate(database);
    for (const [duty, ledger] of Object.entries({ worker, reader, eraser, hold: holder })) {
      await grantDuty(database, roleOf(ledger), duty as any);
    }
  });
  return { url, owner, worker, reader, eraser, holder };
}

/** As `ingest` does it, in this process. With no lines, it only signs what is new. */
export async function store(
  database: Database,
  dataDir: string,
  files: string[][],
  { daysAgo = 0, checking = checkingWith(KEY.secret) } = {},
) {
  const { now } = Date;
  const clock = vi.spyOn(Date, "now").mockImplementation(() => Math.round(now() - daysAgo * DAY_MS));
  return importFiles(files.map(fileOf), {
    database,
    checking,
    patience: { graceMs: 60_000, idleMs: 900_000 },
    sinks: [],
    anchoring: { dataDir, file: join(dataDir, "checkpoint"), sendEveryMs: 60_000 },
    log: quiet,
    onQuarantined() {},
  }).finally(() => clock.mockRestore());
}

export async function verified(sql: Sql, dataDir: string, question: Partial<LedgerQuestion> = {}) {
  const asked = { sessionIds: undefined, checking: checkingWith(KEY.secret), outside: [], ...question };
  const report = await verifyLedger(sql, { ...asked, trust: await loadTrust(dataDir) });
  const verdicts = Object.fromEntries(report.sessions.map(({ session_id: id, verdict }) => [id, verdict]));
  return { ...report, verdicts };
}

/** Verifies the ledger as a superuser's statements leave it, and then undoes them. */
export async function verifiedAfter(
  database: Database,
  dataDir: string,
  tamper: string | ((sql: Sql) => Promise<unknown>),
  question = {},
) {
  return database.transaction(async (sql) => {
    await sql.script("savepoint honest");
    await (typeof tamper === "string" ? sql.script(tamper) : tamper(sql));
    const report = await verified(sql, dataDir, question);
    await sql.script("rollback to honest");
    return report;
  });
}

/** The tables in which `text` stands, with every body decompressed and every piece of a long line decoded. */
export async function tablesWith(database: Database, text: string): Promise<string[]> {
  const tables = await database.query<{ name: string }>(
    "select relname as name from pg_class where relnamespace = 'ledger'::regnamespace and relkind in ('r', 'p') and not relispartition order by 1",
  );
  const readings = ([column, value]: [string, any]) => {
    if (Buffer.isBuffer(value)) return [column === "body" ? expand(value) : value];
    return [JSON.stringify(value), Buffer.from(String(value), "base64")];
  };
  const found: string[] = [];
  for (const { name } of tables) {
    const rows = await database.query<object>(`table ledger.${name}`);
    if (
      rows.some((row) =>
        Object.entries(row)
          .flatMap(readings)
          .some((one) => one.includes(text)),
      )
    )
      found.push(name);
  }
  return found;
}

/** A session with `canary` in its content, ids, reasoning and names, and with a finding. */
export function marked(canary: string, options: SessionOptions = {}) {
  const metadata = { agent_id: `${canary}-agent`, user_context: { user_id: `${canary}-user` } };
  const session = new SessionBuilder({ seed: canary, key: KEY, metadata, ...options });
  session.hello();
  session.start();
  session.send("steps/turnStart", { turn_id: `${canary}-turn`, triggered_by: "user_message" });
  const tool = { name: `${canary}-tool` };
  const result = { reasoning: `${canary} is not allowed`, reason_codes: [`${canary}_code`] };
  const denied = session.send(
    "steps/toolCallRequest",
    { tool, arguments: { q: { value: canary } } },
    { decision: "deny", result },
  );
  session.send("steps/toolCallResult", {
    tool,
    request_id_ref: denied.requestId,
    exit_status: "success",
    outputs: [{ value: canary }],
  });
  session.send("steps/turnEnd", { turn_id: `${canary}-turn`, outcome: "completed" });
  return session;
}

export function ended(session: SessionBuilder) {
  session.end();
  return session;
}

export const linesOf = ({ records }: SessionBuilder, format: "native" | "transcript" = "native") =>
  records.flatMap((record) => toLines(record, format));
