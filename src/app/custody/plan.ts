import type { Custody } from "../../evidence/custody.js";
import { digestOf } from "../../evidence/frame.js";
import { deferExpiry, listHolds, readCustody } from "../../ledger/custody.js";
import type { Sql } from "../../ledger/database.js";
import { sessionsSharingWith, sinksBehind, subagentsOf } from "../../ledger/erasure.js";
import { recordPages, type SessionRow, sessionPages, withFrames } from "../../ledger/evidence.js";
import { UserError } from "../../model/errors.js";
import { isStorableId, quoted } from "../../model/text.js";
import { accountedFor } from "./gone-records.js";
import { quarantineOf, requestMarksBySession } from "./quarantined.js";

export interface ErasureRequest {
  sessionIds: string[];
  /** Also erase their subagents, at any depth. */
  subagents: boolean;
  /** Also erase the records that they share with other sessions. */
  shared: boolean;
}

export interface PlannedSession {
  session_id: string;
  records: number;
  steps: number;
  /** The worker's; `broken` if a record is found changed or missing, so that erasure cannot hide that. */
  verdict: string | null;
  quarantined: number;
  already_erased: boolean;
}

export interface ErasurePlan {
  sessions: PlannedSession[];
  subagents_kept: string[];
  /** Other sessions that lose records. */
  shared_with: { session_id: string; records: number }[];
  /** Other sessions whose trails may keep a copy of a quarantined record, as their part of it could be read. */
  copies_kept: string[];
  /** They will never get the events that they have not had yet. */
  sinks_behind: string[];
}

/** What an erasure would remove. Throws if it may not be done. `sql` must read one snapshot. */
export async function planErasure(sql: Sql, request: ErasureRequest): Promise<ErasurePlan> {
  await deferExpiry(sql);
  const unusable = request.sessionIds.find((id) => !isStorableId(id));
  if (unusable !== undefined) throw new UserError(`${quoted(unusable)} cannot be a session's id.`);
  const wanted = new Set(request.sessionIds);
  const newSubagents = async (of: string[]) => (await subagentsOf(sql, of)).filter((id) => !wanted.has(id));
  let subagents = await newSubagents([...wanted]);
  while (request.subagents && subagents.length > 0) {
    for (const id of subagents) wanted.add(id);
    subagents = await newSubagents(subagents);
  }

  const ids = [...wanted];
  const sharing = await sessionsSharingWith(sql, ids);
  const hold = (await listHolds(sql)).find(
    ({ session_id: id }) => wanted.has(id) || sharing.some((other) => other.session_id === id),
  );
  if (hold) {
    const whose = wanted.has(hold.session_id) ? "" : ", which shares records with what you named,";
    throw new UserError(
      `Nothing was erased: session ${quoted(hold.session_id)}${whose} is on legal hold (${quoted(hold.reason)}).`,
    );
  }
  if (sharing.length > 0 && !request.shared) {
    const others = sharing.slice(0, 10).map(({ session_id: id }) => quoted(id));
    throw new UserError(
      `Nothing was erased: some records also hold messages of ${others.join(", ")}${sharing.length > 10 ? " and more" : ""}, and a record cannot be split. Name those sessions too, or give --shared, after which they can no longer be verified in full.`,
    );
  }

  const custody = await readCustody(sql);
  const rows = new Map<string, SessionRow>();
  for await (const page of sessionPages(sql, ids)) for (const row of page) rows.set(row.id, row);
  const resumed = ids.find((id) => custody.erasureOf(id));
  const { places: quarantine, alsoIn } = await quarantineOf(sql, ids, await requestMarksBySession(sql, ids), resumed);
  const sessions: PlannedSession[] = [];
  for (const id of ids) {
    const [row, quarantined] = [rows.get(id), quarantine.get(id)?.length ?? 0];
    if (!row && quarantined === 0)
      throw new UserError(`Nothing was erased: the ledger has no session ${quoted(id)}. Give the whole id.`);
    const { records = 0, steps = 0, verdict = null } = row ?? {};
    const damaged = row && (await isDamaged(sql, custody, row));
    const already = custody.erasureOf(id) !== undefined;
    sessions.push({
      session_id: id,
      records,
      steps,
      verdict: damaged ? "broken" : verdict,
      quarantined,
      already_erased: already,
    });
  }
  const copies = [...alsoIn].filter((id) => !wanted.has(id) && !custody.erasureOf(id));
  return {
    sessions,
    subagents_kept: subagents,
    shared_with: sharing,
    copies_kept: copies,
    sinks_behind: await sinksBehind(sql, ids),
  };
}

async function isDamaged(sql: Sql, custody: Custody, { key, id, records }: SessionRow): Promise<boolean> {
  let [seen, damaged] = [0, false];
  for await (const page of recordPages(sql, [key])) {
    const isAccountedFor = await accountedFor(sql, custody, id, page);
    for await (const [record, frame] of withFrames(sql, page)) {
      damaged ||= record.n !== ++seen || (frame ? digestOf(frame) !== record.digest : !isAccountedFor(record));
    }
  }
  return damaged || seen !== records;
}
