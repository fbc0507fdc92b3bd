import type { Sql } from "./database.js";
import { type RecordRow, withFrames } from "./evidence.js";

export interface RecordPlace {
  sessionId: string;
  record: number;
}

/** The frames of those of the records that the ledger still has, in the order of their blocks. */
export async function* framesAt<Place extends RecordPlace>(sql: Sql, places: Place[]): AsyncGenerator<[Place, Buffer]> {
  const rows = await sql.query<RecordRow & { index: number }>(
    `select (w.place - 1)::integer as index, r.batch, r.block, r.slot
     from unnest($1::text[], $2::integer[]) with ordinality as w(id, n, place),
       lateral (select r.* from ledger.sessions s cross join ledger.record_at(s.key, w.n) r
         where s.id = w.id offset 0) r
     order by r.batch, r.block, r.slot`,
    [places.map(({ sessionId }) => sessionId), places.map(({ record }) => record)],
  );
  let next = 0;
  for await (const [, frame] of withFrames(sql, rows)) {
    const place = places[rows[next++]?.index ?? -1];
    if (place && frame) yield [place, frame];
  }
}
