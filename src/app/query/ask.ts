import { z } from "zod";
import { type Database, type Sql, sqlState } from "../../ledger/database.js";
import type { Selection } from "../../ledger/query/selection.js";
import { sessionsNamed } from "../../ledger/query/sessions.js";
import type { Page } from "../../model/answers/common.js";
import { NotFound, QueryTimeout } from "../../model/answers/errors.js";
import { UserError } from "../../model/errors.js";
import { parsePeriod } from "../../model/period.js";
import { quoted } from "../../model/text.js";

export interface Limits {
  /** For each statement, on a Postgres server. 0 is none. If not given, it is the connection's, or else 30 s. */
  timeoutMs?: number;
}

const CANCELLED = "57014";

// Compiling a statement takes longer than these run. Each step is read from memory or close to the one before.
const SETTINGS = "set local jit = off; set local work_mem = '32MB'; set local random_page_cost = 1.5";

const timeoutFor = ({ timeoutMs }: Limits) =>
  timeoutMs === undefined
    ? "select set_config('statement_timeout', '30s', true) where current_setting('statement_timeout') = '0'"
    : `set local statement_timeout = ${Math.ceil(timeoutMs)}`;

/** Makes a query: its input is checked, and all its statements see one state of the ledger. */
export function query<Input extends z.ZodType, Result>(
  schema: Input,
  answer: (sql: Sql, input: z.output<Input>) => Promise<Result>,
) {
  return async (database: Database, given: z.input<Input>, limits: Limits = {}): Promise<Result> => {
    const input = parseInput(schema, given);
    try {
      return await database.snapshot(async (sql) => {
        await sql.script(`${SETTINGS}; ${database.embedded ? "" : timeoutFor(limits)}`);
        return answer(sql, input);
      });
    } catch (error) {
      if (sqlState(error) !== CANCELLED) throw error;
      throw new QueryTimeout("The query ran past its time limit. Ask about a shorter period, or add a filter.");
    }
  };
}

export function parseInput<Input extends z.ZodType>(schema: Input, given: unknown): z.output<Input> {
  const { data, error } = schema.safeParse(given, { jitless: true });
  if (!error) return data;
  throw new UserError(error.issues.map(({ path, message }) => `${path.join(".")}: ${message}.`).join(" "));
}

/** `id` is a session's id, or the start of only one. */
export async function sessionKeyOf(sql: Sql, id: string): Promise<number> {
  const [found, other] = await sessionsNamed(sql, id);
  if (!found) throw new NotFound(`There is no session ${quoted(id)}.`);
  if (other) throw new UserError(`Several sessions start with ${quoted(id)}. Give more of the id.`);
  return found.session_key;
}

type Filters = Omit<Selection, "since" | "until" | "sessionKey"> & { since?: string; until?: string; session?: string };

export async function selectionOf(sql: Sql, filters: Filters): Promise<Selection> {
  const sessionKey = filters.session === undefined ? undefined : await sessionKeyOf(sql, filters.session);
  return { ...filters, ...parsePeriod(filters), sessionKey };
}

// A cursor is the place of a page's last row in the order of its query.

export const place = {
  time: z.number().int().min(0).max(Date.UTC(9999, 0)),
  number: z.number().int().min(0),
  small: z.int32().min(0),
  pair: z.guid(),
  text: z.string().refine((text) => !text.includes("\0")),
};

export function readCursor<Place>(cursor: string | undefined, shape: z.ZodType<Place>): Place | undefined {
  if (cursor === undefined) return undefined;
  try {
    return shape.parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    throw new UserError("The cursor is not one that this query gave.");
  }
}

/** `rows` were asked for with one more than `limit`, which tells whether there is another page. */
export function pageOf<Row>(rows: Row[], limit: number, placeOf: (row: Row) => unknown): Page<Row> {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  const next = last === undefined ? null : Buffer.from(JSON.stringify(placeOf(last))).toString("base64url");
  return { items: rows.slice(0, limit), next };
}
