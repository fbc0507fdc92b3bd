import { exportStanding, isStandingEvent, type Standing, standingName } from "../audit/standing.js";
import type { Event } from "../model/event.js";
import type { Sql } from "./database.js";

/** Takes out of a batch's events the standing findings that another session has already exported. */
export async function thinStanding(sql: Sql, events: Event[]): Promise<void> {
  const changes = events.filter(isStandingEvent);
  if (changes.length === 0) return;
  // The update changes nothing, but locks the row and returns it.
  const rows = await sql.query<Standing & { rule: string; episode: string }>(
    `insert into ledger.standing select distinct rule collate "C", episode collate "C", 0, 0
     from unnest($1::text[], $2::text[]) as changed(rule, episode) order by 1, 2
     on conflict (rule, episode) do update set sessions = standing.sessions returning *`,
    [changes.map(({ finding }) => finding.rule), changes.map(({ finding }) => finding.episode)],
  );
  const known = new Map(rows.map((row) => [standingName(row), row]));
  for (const event of events.splice(0)) {
    const standing = isStandingEvent(event) && known.get(standingName(event.finding));
    const kept = standing ? exportStanding(standing, event) : event;
    if (kept) events.push(kept);
  }
  await sql.query(
    `update ledger.standing s set sessions = u.sessions, changes = u.changes
     from json_to_recordset($1::text::json) as u(rule text, episode text, sessions integer, changes integer)
     where s.rule = u.rule and s.episode = u.episode`,
    [JSON.stringify(rows)],
  );
}
