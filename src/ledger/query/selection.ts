import { HELLO, PING } from "../../acs/protocol.js";
import type { Period } from "../../model/period.js";
import type { Sql } from "../database.js";
import { select, Where } from "./where.js";

/** Which steps a query is about. */
export interface Selection extends Period {
  sessionKey?: number;
  agent?: string;
  host?: string;
  method?: string;
  tool?: string;
  decision?: string;
  outcome?: string;
  ran?: string;
  policy?: string;
  rule?: string;
  reason?: string;
  class?: string;
}

const MAX_IDS = 2000;

export const namesActor = ({ agent, host }: Selection): boolean => agent !== undefined || host !== undefined;

function matchKind(where: Where, selection: Selection, classColumn: string): Where {
  const { method, tool, decision, outcome, ran, policy, rule, reason } = selection;
  where.equal({ method, tool, decision, outcome, ran, policy_id: policy, rule_id: rule });
  if (reason !== undefined) where.and(`${where.value(reason, "text")} = any(reason_codes)`);
  return where.equal({ [classColumn]: selection.class });
}

const matchActor = (where: Where, { agent, host }: Selection) => where.equal({ agent_id: agent, host });

/**
 * Adds all but the period and the session. Names are looked up first: only from their ids can the planner tell a
 * rare tool, which it should find by index, from a common one.
 */
export async function match(sql: Sql, where: Where, selection: Selection, classColumn = "failure_class") {
  for (const [column, add] of [
    ["kind", matchKind],
    ["actor", matchActor],
  ] as const) {
    const named = add(new Where(), selection, "failure_class");
    if (named.values.length === 0) continue;
    const text = `select ${column} as id from acs.${column}s where ${named} limit ${MAX_IDS + 1}`;
    const ids = (await select<{ id: number }>(sql, text, named)).map(({ id }) => id);
    if (ids.length > MAX_IDS) add(where, selection, classColumn);
    else where.and(`${column} = any(${where.value(ids, "bigint[]")})`);
  }
  return where;
}

/** For the views that have a row for each step or failure. */
export const rowsOf = (sql: Sql, selection: Selection, classColumn?: string): Promise<Where> =>
  match(sql, new Where().during(selection).equal({ session_key: selection.sessionKey }), selection, classColumn);

/** Handshakes, pings and rejected requests are not steps, and show only when they are asked for. */
export function askedType({ outcome, method }: Selection): string {
  if (outcome === "rejected") return "type = 'rejected'";
  return method === HELLO || method === PING ? "type <> 'rejected'" : "type = 'step'";
}
