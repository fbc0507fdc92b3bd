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
  where.equal({ method, tool, decision, outcome, ran });
  for (const [column, id] of Object.entries({ policy_id: policy, rule_id: rule }))
    if (id !== undefined) where.and(`${where.value(id, "text")} = any(other_${column}s || ${column})`);
  if (reason !== undefined) where.and(`${where.value(reason, "text")} = any(reason_codes)`);
  return where.equal({ [classColumn]: selection.class });
}

/**
 * Adds all but the period and the session. Names are looked up first: only from their ids can the planner tell a
 * rare tool, which it should find by index, from a common one.
 */
export async function match(sql: Sql, where: Where, selection: Selection, classColumn = "failure_class") {
  const byId = async (column: string, from: string, named: Where) => {
    if (named.values.length === 0) return true;
    const ids = await select<{ id: number }>(sql, `select ${from} where ${named} limit ${MAX_IDS + 1}`, named);
    if (ids.length <= MAX_IDS)
      where.and(
        `${column} = any(${where.value(
          ids.map(({ id }) => id),
          "bigint[]",
        )})`,
      );
    return ids.length <= MAX_IDS;
  };
  if (!(await byId("kind", "kind as id from acs.kinds", matchKind(new Where(), selection, "failure_class"))))
    matchKind(where, selection, classColumn);
  for (const [key, column, name] of [
    ["agent_key", "agent_id", selection.agent],
    ["host_key", "host", selection.host],
  ] as const) {
    if (!(await byId(key, "actor as id from acs.actors", new Where().equal({ name })))) where.equal({ [column]: name });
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
