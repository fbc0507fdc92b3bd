import { componentUsers, countUnversioned, type UserRow } from "../../ledger/query/agbom.js";
import { indexed, indexedVersion } from "../../map/component-uses.js";
import { type ComponentUser, type ComponentUsersPage, componentUsersQuery } from "../../model/answers/agbom.js";
import { parsePeriod } from "../../model/period.js";
import { pageOf, place, query, readCursor } from "./ask.js";

export const listComponentUsers = query(componentUsersQuery, async (sql, input): Promise<ComponentUsersPage> => {
  const { type, agent, limit, cursor } = input;
  const version = input.version === undefined ? undefined : indexedVersion(input.version);
  const search = { ...parsePeriod(input), type, agent, name: indexed(input.name), version };
  const rows = await componentUsers(sql, search, limit + 1, readCursor(cursor, place.number) ?? null);
  const { items, next } = pageOf(rows, limit, (row) => row.session_key);
  const isCalled = type === "tool" || type === "mcp_server";
  const version_unknown = version === undefined || cursor !== undefined ? null : await countUnversioned(sql, search);
  return { items: items.map((row) => userOf(row, isCalled)), next, version_unknown };
});

function userOf(
  { session_id, agent_id, first_at, last_at, verdict, uses, ran }: UserRow,
  isCalled: boolean,
): ComponentUser {
  const stood = uses.filter(({ allowed, undecided }) => allowed || undecided).map(({ use }) => use);
  const declarations = stood.filter((use) => use === "declared" || use === "registered");
  return {
    session_id,
    agent_id,
    first_at: first_at?.toISOString() ?? null,
    last_at: last_at?.toISOString() ?? null,
    verdict,
    declared: declarations.length > 0,
    used: stood.length > declarations.length || ran > 0,
    ran: isCalled ? ran : null,
    uses,
  };
}
