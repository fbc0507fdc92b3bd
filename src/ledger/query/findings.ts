import type { Finding } from "../../model/answers/findings.js";
import type { Severity } from "../../model/event.js";
import type { Sql } from "../database.js";
import type { Selection } from "./selection.js";
import { select, Where } from "./where.js";

export type FindingFound = Omit<Finding, "title" | "advice"> & { session_key: number };
export type FindingPlace = [at: number, sessionKey: number, rule: string, episode: string];

export interface FindingSelection extends Pick<Selection, "since" | "until" | "sessionKey" | "agent" | "rule"> {
  severities?: Severity[];
}

const FINDING = `rule, severity, session_id, request_id, count, at, episode, standing, sessions, agent_id, description,
  session_key`;
const LATEST_FIRST = "at desc, session_key desc, rule desc, episode desc";

/** What follows `from`. Within one session, a standing finding is that session's share of it. */
function findingsOf(where: Where, { sessionKey, agent, rule, severities, ...period }: FindingSelection): string {
  where.equal({ rule });
  if (severities) where.and(`severity = any(${where.value(severities, "text[]")})`);
  if (sessionKey !== undefined)
    return `acs.session_findings where ${where.during(period).equal({ session_key: sessionKey, agent_id: agent })}`;
  const only = agent === undefined ? "null" : where.value(agent, "text");
  return `acs.findings_between(${where.bounds(period)}, ${only}) where ${where}`;
}

export function latestFindings(sql: Sql, selection: FindingSelection, after: FindingPlace | undefined, limit: number) {
  const where = new Where();
  if (after) {
    const [at, key, ...names] = after;
    const place = [where.time(at), where.value(key, "bigint"), ...names.map((name) => where.value(name, "text"))];
    where.and(`(at, session_key, rule, episode) < (${place})`);
  }
  const found = findingsOf(where, selection);
  // Asked for apart, only the standing ones are grouped. Sessions' rows are wide, so only those of the page are read.
  const part = (which: string) =>
    `(select rule, severity, request_id, count, at, episode, standing, sessions, description, session_key
      from ${found} and ${which} order by ${LATEST_FIRST} limit ${limit})`;
  return select<FindingFound>(
    sql,
    `select ${FINDING} from (${part("standing")} union all ${part("not standing")}) page
     join acs.sessions using (session_key) order by ${LATEST_FIRST} limit ${limit}`,
    where,
  );
}

export function findingsOfSessions(sql: Sql, sessionKeys: number[]) {
  const where = new Where();
  return select<FindingFound>(
    sql,
    `select f.* from unnest(${where.value(sessionKeys, "bigint[]")}) as wanted(key),
       lateral (select ${FINDING} from acs.session_findings where session_key = wanted.key offset 0) f
     order by at, rule, episode`,
    where,
  );
}

export function findingsBySeverity(sql: Sql, selection: FindingSelection) {
  const where = new Where();
  const text = `select severity, count(*) as count from ${findingsOf(where, selection)} group by severity`;
  return select<{ severity: Severity; count: number }>(sql, text, where);
}
