import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Report } from "../../src/app/verify/report.js";
import { Keyring } from "../../src/audit/check/keyring.js";
import type { Database } from "../../src/ledger/database.js";
import { connectPostgres } from "../../src/ledger/postgres.js";
import { type PlantedIncident, type SimulateOptions, simulate } from "../../src/simulate/traffic.js";
import { acsTrail, scratch } from "./cli.js";
import { freshDatabase, freshName, services } from "./services.js";

export const KEY = { id: "test", secret: Buffer.from("a secret for tests, and for nothing else") };

export const checkingWith = (secret?: Buffer) => ({
  keyring: new Keyring({ secrets: secret && new Map([[KEY.id, [secret]]]) }),
  policy: {},
});

export function fileOf(content: string | Buffer | string[]): string {
  const path = join(scratch(), randomBytes(4).toString("hex"));
  writeFileSync(path, Array.isArray(content) ? content.map((line) => `${line}\n`).join("") : content);
  return path;
}

/** Signed, unless `key` is given as undefined. */
export function traffic(options: SimulateOptions) {
  const incidents: Record<string, PlantedIncident> = {};
  const all = [...simulate({ key: KEY, ...options, onIncident: (one) => (incidents[one.name] = one) })];
  return {
    incidents,
    ids: [...new Set(all.map(({ sessionId }) => sessionId))],
    lines: all.map(({ text }) => text),
    linesOf: (id: string) => all.filter(({ sessionId }) => sessionId === id).map(({ text }) => text),
  };
}

/** Joins native records, two at a time, into JSON-RPC batches. */
export function inBatches(lines: string[]): string[] {
  const records = lines.map((line) => JSON.parse(line));
  return Array.from({ length: Math.ceil(records.length / 2) }, (_, index) => {
    const members = records.slice(2 * index, 2 * index + 2);
    const all = (name: string) => members.flatMap((member) => member[name] ?? []);
    return JSON.stringify({ request: all("request"), response: all("response"), entries: all("entries") });
  });
}

export async function withDatabase<T>(url: string, use: (database: Database) => Promise<T>): Promise<T> {
  const database = await connectPostgres(url);
  return use(database).finally(() => database.close());
}

export const query = (url: string, text: string, values?: unknown[]) =>
  withDatabase(url, (database) => database.query<any>(text, values));

/** Nothing may be connected to the original. */
export async function copyDatabase(url: string): Promise<string> {
  const copy = new URL(url);
  const name = freshName();
  await query(services.databaseUrl, `create database ${name} template ${copy.pathname.slice(1)}`);
  copy.pathname = name;
  return copy.href;
}

/** A database and a data folder, used through the command line. */
export class Ledger {
  readonly #secret = fileOf(KEY.secret);

  constructor(
    readonly url: string,
    readonly dataDir = scratch(),
  ) {}

  static async fresh(): Promise<Ledger> {
    return new Ledger(await freshDatabase());
  }

  get args(): string[] {
    return ["--database-url", this.url, "--data-dir", this.dataDir, "--hmac-key", `${KEY.id}=${this.#secret}`];
  }

  run = (...args: string[]) => acsTrail([...args, ...this.args]);

  /** The output of a command that must succeed. */
  async must(...args: string[]): Promise<string> {
    const { status, stdout, stderr } = await this.run(...args);
    if (status !== 0) throw new Error(`acs-trail ${args.join(" ")} gave ${status}: ${stderr}${stdout}`);
    return stdout;
  }

  ingest = (lines: string[], ...args: string[]) => this.must("ingest", fileOf(lines), ...args);

  exportKeys = async () => fileOf(await this.must("keys", "export"));

  /** What the worker last wrote to its own file. */
  get keptCheckpoint(): string {
    return readFileSync(join(this.dataDir, "checkpoint"), "utf8");
  }
}

/** The codes of the faults in the anchor check: first the log's, then the sessions'. */
export const storageFaults = ({ sessions, log }: Report) => [
  ...new Set(
    [...log!.faults, ...sessions.flatMap(({ faults }) => faults)]
      .filter(({ check }) => check === "anchor")
      .map(({ code }) => code),
  ),
];
