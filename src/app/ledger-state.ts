import { z } from "zod";
import { parseCheckpoint, verifyCheckpoint } from "../evidence/checkpoint.js";
import type { Trust } from "../evidence/trust.js";
import type { Sql } from "../ledger/database.js";
import { readLogHead } from "../ledger/log.js";
import { checkpointsBefore } from "../ledger/lookups.js";
import { readPulse } from "../ledger/status.js";
import type { Checkpoints, CheckpointsQuery } from "../model/answers/evidence.js";
import type { Status } from "../model/answers/status.js";
import { pageOf, place, readCursor } from "./query/ask.js";

const PLACE = z.tuple([place.number, place.text]);
const iso = (time: Date | null) => time?.toISOString() ?? null;

/** The part of `status` that takes no longer on a large ledger. */
export async function pipelineStatus(sql: Sql): Promise<Status> {
  const { records, resent, quarantined, events, batches, checkpoint, sinks } = await readPulse(sql);
  return {
    records,
    resent,
    quarantined,
    events,
    batches,
    checkpoint: checkpoint && { ...checkpoint, signed_at: iso(checkpoint.signed_at) },
    sinks: sinks.map(({ name, delivered, set_aside, filtered, waiting, lag_seconds, active, held, failing_since }) => ({
      name,
      delivered,
      set_aside,
      filtered,
      waiting,
      lag_seconds,
      active,
      held,
      failing_since: iso(failing_since),
    })),
  };
}

export async function listCheckpoints(sql: Sql, input: CheckpointsQuery, trust: Trust | undefined) {
  const [size, origin] = readCursor(input.cursor, PLACE) ?? [Number.MAX_SAFE_INTEGER, ""];
  const found = await checkpointsBefore(sql, size, origin, input.limit + 1);
  const { items, next } = pageOf(found, input.limit, (row) => [row.size, row.origin]);
  // People keep these as their outside copies, so a forged one must not pass for one.
  const judged = <Row extends { note: string }>(row: Row) => ({
    ...row,
    trusted: trust ? !("reason" in verifyCheckpoint(row.note, trust)) : null,
  });
  const { note, signed_at } = await readLogHead(sql);
  const newest = note && parseCheckpoint(note);
  return {
    newest: newest ? judged({ origin: newest.origin, size: newest.size, signed_at: iso(signed_at), note }) : null,
    items: items.map(judged),
    next,
  } satisfies Checkpoints;
}
