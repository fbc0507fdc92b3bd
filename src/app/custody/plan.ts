import type { Custody } from "../../evidence/custody.js";
import { digestOf } from "../../evidence/frame.js";
import { deferExpiry, listHolds, readCustody } from "../../ledger/custody.js";
import type { Sql } from "../../ledger/database.js";
import { requestMarks, sessionsSharingWith, sinksBehind, subagentsOf } from "../../ledger/erasure.js";
import { recordPages, type SessionRow, sessionPages, withFrames } from "../../ledger/evidence.js";
import { type QuarantineId, quarantineWithBytes } from "../../ledger/quarantine.js";
import { UserError } from "../../model/errors.js";
import { isStorableId, quoted } from "../../model/text.js";
import { accountedFor } from "./gone-records.js";
import { Mentions, marksOf } from "./mentions.js";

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
  const quarantine = await quarantineOf(sql, ids, await requestMarksBySession(sql, ids));
  const sessions: PlannedSession[] = [];
  for (const id of ids) {
    const [row, quarantined] = [rows.get(id), quarantine.get(id)?.length ?? 0];
    if (!row && quarantined === 0) throw new UserError(`Nothing was erased: the ledger has no session ${quoted(id)}.`);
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
  return { sessions, subagents_kept: subagents, shared_with: sharing, sinks_behind: await sinksBehind(sql, ids) };
}

/** Which session each mark of a request id belongs to. */
export async function requestMarksBySession(sql: Pick<Sql, "query">, ids: string[]): Promise<Map<string, string>> {
  const owners = new Map<string, string>();
  for (const id of ids) for (const mark of await requestMarks(sql, [id])) owners.set(mark, id);
  return owners;
}

/** The quarantined records of each session. It reads the whole quarantine. */
export async function quarantineOf(sql: Sql, ids: string[], marks: Map<string, string>) {
  const [wanted, held] = [new Mentions(ids), new Mentions((await listHolds(sql)).map((hold) => hold.session_id))];
  const found = new Map<string, QuarantineId[]>(ids.map((id) => [id, []]));
  for await (const rows of quarantineWithBytes(sql)) {
    for (const { batch, n, origin, code, bytes } of rows) {
      const { key, encoding } = JSON.parse(origin);
      const record = { bytes, code, key, encoding };
      const id = wanted.in(record) ?? marks.get(marksOf(record).find((mark) => marks.has(mark)) ?? "");
      const holder = id === undefined ? undefined : held.in(record);
      if (holder !== undefined) {
        throw new UserError(`Quarantined record ${batch}.${n} also names ${quoted(holder)}, which is on legal hold.`);
      }
      if (id !== undefined) found.get(id)?.push([batch, n]);
    }
  }
  return found;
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
