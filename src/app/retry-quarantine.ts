import { randomUUID } from "node:crypto";
import { Keyring } from "../audit/check/keyring.js";
import { read } from "../audit/reader.js";
import { Pairing } from "../decode/pairing.js";
import type { Database } from "../ledger/database.js";
import { type Quarantined, stillHeld } from "../ledger/quarantine.js";
import type { Raw } from "../model/raw.js";
import type { Ingest } from "./ingest.js";
import { finishStreams } from "./sweep.js";

/** Reads quarantined records again, as after an upgrade. Those that now read whole join their sessions, once. */
export async function retryQuarantine(database: Database, ingest: Ingest, code: string | undefined) {
  const stream = `file:retry:${randomUUID()}`;
  const writer = await ingest.open(stream);
  const [pairing, noKeys] = [new Pairing(), new Keyring()];
  const origins = new Set<string>();
  const counts = { released: 0, still_held: 0 };
  for await (const rows of stillHeld(database, code)) {
    const readable: Raw[] = [];
    for (const { batch, n, bytes, origin: stored } of rows) {
      const { encoding, ...origin }: Quarantined["origin"] = JSON.parse(stored);
      const via = { stream, position: counts.released };
      // As resendable, it is not numbered against its neighbours, which are not here.
      const raw: Raw | undefined = bytes
        ? { origin, via, bytes, encoding, receivedAt: Date.now(), resendable: true, releases: [batch, n] }
        : undefined;
      if (!raw || read(raw, pairing, noKeys).problem) counts.still_held++;
      else {
        origins.add(origin.stream);
        readable.push(raw);
        counts.released++;
      }
    }
    if (readable.length > 0) await writer.write(readable, counts.released);
  }
  await writer.flush();
  await finishStreams(database, ingest, [...origins]);
  return counts;
}
