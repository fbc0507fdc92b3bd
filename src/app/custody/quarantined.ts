import { Keyring } from "../../audit/check/keyring.js";
import { read } from "../../audit/reader.js";
import { Pairing } from "../../decode/pairing.js";
import { listHolds } from "../../ledger/custody.js";
import type { Sql } from "../../ledger/database.js";
import { erasedMarks, requestMarks } from "../../ledger/erasure.js";
import { type QuarantineId, quarantineWithBytes } from "../../ledger/quarantine.js";
import { UserError } from "../../model/errors.js";
import { quoted } from "../../model/text.js";
import { Mentions, marksOf } from "./mentions.js";

/** Which session each mark of a request id belongs to. */
export async function requestMarksBySession(sql: Pick<Sql, "query">, ids: string[]): Promise<Map<string, string>> {
  const owners = new Map<string, string>();
  for (const id of ids) for (const mark of await requestMarks(sql, [id])) owners.set(mark, id);
  return owners;
}

/**
 * The quarantined records of each session, and the sessions that parts of them were read into. It reads the whole
 * quarantine. A tombstone leaves a session's request ids only as marks with no owner: their records go to `erased`.
 */
export async function quarantineOf(sql: Sql, ids: string[], marks: Map<string, string>, erased: string | undefined) {
  const [wanted, held] = [new Mentions(ids), new Mentions((await listHolds(sql)).map((hold) => hold.session_id))];
  const places = new Map<string, QuarantineId[]>(ids.map((id) => [id, []]));
  const alsoIn = new Set<string>();
  for await (const rows of quarantineWithBytes(sql)) {
    const records = rows.map((row) => {
      const { encoding, ...origin } = JSON.parse(row.origin);
      return { ...row, origin, encoding, key: origin.key, own: marksOf(row) };
    });
    const allMarks = records.flatMap(({ own }) => own);
    const ownerless = erased === undefined ? new Set() : await erasedMarks(sql, allMarks);
    for (const record of records) {
      const { batch, n, origin, bytes, encoding, own } = record;
      const id =
        wanted.in(record) ??
        marks.get(own.find((mark) => marks.has(mark)) ?? "") ??
        (own.some((mark) => ownerless.has(mark)) ? erased : undefined);
      if (id === undefined) continue;
      const holder = held.in(record);
      if (holder !== undefined) {
        throw new UserError(`Quarantined record ${batch}.${n} also names ${quoted(holder)}, which is on legal hold.`);
      }
      places.get(id)?.push([batch, n]);
      const { facts } = read({ origin, bytes, encoding, receivedAt: Date.now() }, new Pairing(), new Keyring());
      const readInto = facts.map(({ sessionId }) => sessionId);
      // One that is also in the session's own trail is a shared record, and goes from both.
      if (!readInto.some(wanted.has)) for (const other of readInto) alsoIn.add(other);
    }
  }
  return { places, alsoIn };
}
