import type { InventoryStep } from "../../audit/inventory.js";
import type { ComponentUseRow, ComponentUser, Inventory } from "../../model/answers/agbom.js";
import { USES } from "../../model/component-use.js";
import type { Period } from "../../model/period.js";
import type { Sql } from "../database.js";
import type { RecordRow } from "../evidence.js";
import { select, selectOne, Where } from "./where.js";

export interface InventorySession extends Pick<Inventory, "session_id"> {
  verdict: Inventory["verdict"] | "erased";
  signed: boolean;
}

export function inventorySession(sql: Sql, sessionKey: number): Promise<InventorySession> {
  const where = new Where().equal({ session_key: sessionKey });
  return selectOne(
    sql,
    `select session_id, verdict, exists (select from acs.steps where ${where} and type = 'step' and signature = 'valid') as signed
     from acs.sessions where ${where}`,
    where,
  );
}

export interface Position {
  at: Date;
  record: number;
}

/** A forged or repeated use of a request id must not move the step that it names. */
export async function positionOf(sql: Sql, sessionKey: number, requestId: string): Promise<Position | undefined> {
  const [row] = await sql.query<Position>(
    `select at, record from acs.steps where session_key = $1 and request_id = $2
     order by type = 'rejected', signature is distinct from 'valid', at, record limit 1`,
    [sessionKey, requestId],
  );
  return row;
}

export interface InventoryRow extends InventoryStep {
  payload_bytes: number | null;
  /** Its record's row in the trail. */
  stored: RecordRow | null;
}

/** In the order in which `show` lists them, up to and including a position. */
export function inventorySteps(sql: Sql, sessionKey: number, upTo?: Position): Promise<InventoryRow[]> {
  const where = new Where().equal({ session_key: sessionKey }).and("method in ('agbom/snapshot', 'agbom/changed')");
  if (upTo)
    where.and(`(at, record) <= (${where.value(upTo.at, "timestamptz")}, ${where.value(upTo.record, "integer")})`);
  return select(
    sql,
    `select request_id, at, record, method, decision, outcome, approval, signature, payload_bytes,
       (select to_json(r) from (
         select session_key, batch, n, block, slot, encode(digest, 'hex') as digest, sealed, encode(chain_head, 'hex') as head
         from ledger.record_at(s.session_key, s.record)) r) as stored
     from acs.steps s where ${where} order by at, record, pair, attempt`,
    where,
  );
}

export interface UserSearch extends Period {
  type: string;
  name: string;
  version?: string;
  agent?: string;
}

export interface UserRow extends Pick<ComponentUser, "session_id" | "agent_id" | "verdict"> {
  session_key: number;
  first_at: Date | null;
  last_at: Date | null;
  uses: ComponentUseRow[];
  ran: number;
}

// A call names a tool and a load names an id, so what an inventory gives as one component's name and id are aliases.
// A call to an MCP server's tool states the tool's version, not the server's.
const MATCHED = `select u.session_key,
    array_remove(array_agg(u.name) filter (where is_wanted) || array_agg(u.id) filter (where is_wanted) || $2::text, null) as aliases,
    $3::text is null or coalesce(bool_or(is_wanted), false) as is_listed,
    bool_and(u.type <> $1 or u.version is null) as is_unversioned
  from acs.component_uses u join acs.sessions e using (session_key),
    lateral (select u.type = $1 and ($3::text is null or u.version = $3) as is_wanted) w
  where u.names @> array[$2::text]
    and (u.type = $1 and $2 in (u.name, u.id) or $1 = 'mcp_server' and u.use = 'called' and u.provider = $2)
    and ($4::text is null or e.agent_id = $4) 
    and e.last_at >= coalesce($5::timestamptz, '-infinity') and e.first_at < coalesce($6::timestamptz, 'infinity')
  group by u.session_key`;

const valuesOf = ({ type, name, version, agent, since, until }: UserSearch) => [
  type,
  name,
  version ?? null,
  agent ?? null,
  ...[since, until].map((time) => (time === undefined ? null : new Date(time))),
];

/** The sessions that name the component and state no version of it. */
export async function countUnversioned(sql: Sql, search: UserSearch): Promise<number> {
  const text = `select count(*) from (${MATCHED}) matched where is_unversioned`;
  const [row] = await sql.query<{ count: number }>(text, valuesOf(search));
  return row?.count ?? 0;
}

export const componentUsers = (
  sql: Sql,
  search: UserSearch,
  limit: number,
  before: number | null,
): Promise<UserRow[]> =>
  sql.query(
    `with page as materialized (
       select * from (${MATCHED}) matched where is_listed and ($8::bigint is null or session_key < $8)
       order by session_key desc limit $7)
     select session_key, e.session_id, e.agent_id, e.first_at, e.last_at, e.verdict, found.uses,
       (select count(distinct s.pair) from acs.steps s
         where s.session_key = p.session_key and s.tool = any(found.called) and s.ran = 'yes' and s.type = 'step'
           and s.method is distinct from 'steps/toolCallResult') as ran
     from page p join acs.sessions e using (session_key),
       lateral (select array_agg(name) filter (where use = 'called') as called,
           json_agg(to_json(own) order by array_position($9::text[], use), name, id, version) as uses
         from (select use, name, id, version, allowed, denied, held, undecided, signed from acs.component_uses u
           where u.session_key = p.session_key and (
             u.type = $1 and ($3::text is null or coalesce(u.version, $3) = $3)
               and ($2 in (u.name, u.id) or u.use <> 'declared' and array[u.name, u.id] && p.aliases)
             or $1 = 'mcp_server' and u.use = 'called' and u.provider = any(p.aliases))) own) found
     order by session_key desc`,
    [...valuesOf(search), limit, before, USES],
  );
