import { withoutSessions } from "../../evidence/events.js";
import { withoutFrames } from "../../ledger/blocks.js";
import { compress } from "../../ledger/compression.js";
import type { Warrant } from "../../ledger/custody.js";
import type { Database, Sql } from "../../ledger/database.js";
import {
  beginErasure,
  blockBody,
  blocksOf,
  eraseQuarantine,
  eventsBody,
  loneEventBatches,
  memoryNear,
  purgeDeadRows,
  rewriteBlock,
  rewriteEvents,
  rewriteMemory,
  rewriting,
} from "../../ledger/erasure.js";
import { eventsOf } from "../../ledger/events.js";
import { Mentions } from "./mentions.js";
import type { ErasurePlan } from "./plan.js";
import { quarantineOf, requestMarksBySession } from "./quarantined.js";
import { scrubMemory } from "./stream-memory.js";

// The tombstones come first, and from then on no worker adds anything of these sessions. The rest takes short
// transactions and can be done again. Blocks come last, so that `verify` can tell by them whether it was finished.

const ROWS_AT_ONCE = 32;
const QUARANTINE_AT_ONCE = 1000;

/** Returns how many blocks and batches of events were too damaged to open, and so were left as they are. */
export async function erase(database: Database, plan: ErasurePlan, warrant: Warrant): Promise<number> {
  const ids = plan.sessions.map(({ session_id: id }) => id);
  const damaged = plan.sessions.flatMap(({ session_id: id, verdict }) => (verdict === "broken" ? [id] : []));
  const marks = await requestMarksBySession(database, ids);
  await beginErasure(database, ids, damaged, plan.shared_with.length > 0, warrant);

  const quarantine = await database.snapshot((sql) => quarantineOf(sql, ids, marks, ids[0]));
  for (const [id, places] of quarantine.places) {
    for (const some of inGroups(places, QUARANTINE_AT_ONCE)) await eraseQuarantine(database, id, some, warrant);
  }
  let unopened = 0;
  for (const id of ids) {
    while (!(await scrubStoredMemory(database, id)));
    unopened += await eraseBodies(database, id, new Set(ids));
  }
  if (database.embedded) await purgeDeadRows(database);
  return unopened;
}

/** False if a worker changed an entry meanwhile. */
async function scrubStoredMemory(database: Database, id: string): Promise<boolean> {
  const entries = await memoryNear(database, id);
  const erased = new Mentions([id]);
  for (const stream of new Set(entries.map((entry) => entry.stream))) {
    const own = entries.filter((entry) => entry.stream === stream);
    const scrubbed = scrubMemory(
      own.map(({ key, value }) => [key, value]),
      erased,
    );
    for (const entry of own) {
      const value = scrubbed.get(entry.key);
      if (value !== undefined && !(await rewriteMemory(database, id, entry, value))) return false;
    }
  }
  return true;
}

async function eraseBodies(database: Database, id: string, all: Set<string>): Promise<number> {
  const blocks = await blocksOf(database, id);
  const batches = new Map<number, number | null>((await loneEventBatches(database, id)).map((batch) => [batch, null]));
  for (const { batch, n } of blocks) batches.set(batch, n);

  let unopened = 0;
  function without<Kept>(body: Buffer | undefined, strip: (body: Buffer) => Kept | undefined) {
    try {
      return body && strip(body);
    } catch {
      unopened++;
      return undefined;
    }
  }
  await inTransactions(database, [...batches], async (sql, [batch, n]) => {
    const kept = without(await eventsBody(sql, batch), (body) => withoutSessions(eventsOf(body), all));
    if (kept) await rewriteEvents(sql, id, batch, n, compress(Buffer.from(JSON.stringify(kept))));
  });
  await inTransactions(database, blocks, async (sql, block) => {
    const kept = without(await blockBody(sql, block), (body) => withoutFrames(body, block.slots));
    if (kept) await rewriteBlock(sql, id, block, compress(kept));
  });
  return unopened;
}

async function inTransactions<Item>(database: Database, items: Item[], each: (sql: Sql, item: Item) => Promise<void>) {
  for (const some of inGroups(items, ROWS_AT_ONCE)) {
    await rewriting(database, async (sql) => {
      for (const item of some) await each(sql, item);
    });
  }
}

function* inGroups<Item>(items: Item[], size: number): Generator<Item[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}
