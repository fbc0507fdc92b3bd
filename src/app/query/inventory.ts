import { asObject, type JsonObject } from "../../acs/json.js";
import { Keyring } from "../../audit/check/keyring.js";
import { checkRequest } from "../../audit/check/request.js";
import { InventoryFold, type Unreadable } from "../../audit/inventory.js";
import { receiptOf } from "../../audit/receipt.js";
import { decode } from "../../decode/decode.js";
import { digestOf, splitFrame } from "../../evidence/frame.js";
import { framesAt } from "../../ledger/content.js";
import { readCustody } from "../../ledger/custody.js";
import type { Sql } from "../../ledger/database.js";
import { type InventoryRow, inventorySession, inventorySteps, positionOf } from "../../ledger/query/agbom.js";
import { type Inventory, inventoryQuery } from "../../model/answers/agbom.js";
import { NotFound } from "../../model/answers/errors.js";
import type { CheckedRequest } from "../../model/fact.js";
import { quoted } from "../../model/text.js";
import { accountedFor } from "../custody/gone-records.js";
import { requestIn } from "../delivery/content.js";
import { query, sessionKeyOf } from "./ask.js";

const BYTES_AT_ONCE = 8 * 1024 * 1024;
/** Signatures are not checked again: the rows have those results. */
const NO_KEYS = new Keyring();

export const getInventory = query(inventoryQuery, async (sql, { session, at }): Promise<Inventory> => {
  const key = await sessionKeyOf(sql, session);
  const { session_id, verdict, signed } = await inventorySession(sql, key);
  if (verdict === "erased")
    throw new NotFound(`Session ${quoted(session_id)} has been erased, and its inventory with it.`);
  const upTo = at === undefined ? undefined : await positionOf(sql, key, at);
  if (at !== undefined && !upTo) throw new NotFound(`Session ${quoted(session_id)} has no request ${quoted(at)}.`);

  const fold = new InventoryFold(signed);
  for (const rows of inPortions(await inventorySteps(sql, key, upTo))) {
    const payloads = await payloadsOf(sql, session_id, rows);
    for (const row of rows) fold.take(row, payloads.get(row) ?? "not_recorded");
  }
  return { session_id, verdict, at: at ?? null, ...fold.result };
});

function* inPortions(rows: InventoryRow[]): Generator<InventoryRow[]> {
  let [start, bytes] = [0, 0];
  for (const [index, { payload_bytes }] of rows.entries()) {
    bytes += payload_bytes ?? 0;
    if (bytes < BYTES_AT_ONCE && index < rows.length - 1) continue;
    yield rows.slice(start, index + 1);
    [start, bytes] = [index + 1, 0];
  }
}

async function payloadsOf(sql: Sql, sessionId: string, rows: InventoryRow[]) {
  const payloads = new Map<InventoryRow, JsonObject | Unreadable>();
  // Only a row that has a request has a signature status.
  const recorded = rows.filter(({ signature }) => signature !== null);
  const places = recorded.map((row) => ({ sessionId, record: row.record, row }));
  let last: { frame: Buffer; digest: string; requests: Requests } | undefined;
  for await (const [{ row }, frame] of framesAt(sql, places)) {
    if (frame !== last?.frame) last = { frame, digest: digestOf(frame), requests: requestsIn(frame, sessionId) };
    const found = last.requests.get(identity(row.request_id, row.method, Date.parse(row.at), row.payload_bytes));
    if (found && last.digest === row.stored?.digest) payloads.set(row, found.payload);
  }
  const lost = recorded.filter((row) => !payloads.has(row));
  if (lost.length === 0) return payloads;
  const gone = lost.flatMap(({ stored }) => stored ?? []);
  const isErased = await accountedFor(sql, await readCustody(sql), sessionId, gone);
  const erased = new Set(gone.filter(isErased).map(({ n }) => n));
  for (const row of lost) payloads.set(row, erased.has(row.record) ? "erased" : "record_missing");
  return payloads;
}

/** What a row has in common with its request. */
const identity = (...parts: (string | number | null | undefined)[]) => JSON.stringify(parts);

type Requests = Map<string, Pick<CheckedRequest, "mark"> & { payload: JsonObject | "ambiguous" }>;

/** A record can be a batch, of any sessions' requests. */
function requestsIn(frame: Buffer, sessionId: string): Requests {
  const requests: Requests = new Map();
  const { raw } = receiptOf(splitFrame(frame)) ?? {};
  if (!raw) return requests;
  const { messages, flaw } = decode(raw);
  for (const message of messages) {
    const envelope = requestIn(message);
    if (!envelope) continue;
    const seenAt = "observedAt" in message ? message.observedAt : "time" in message ? message.time : undefined;
    const request = checkRequest(envelope, seenAt ?? raw.receivedAt, {
      keyring: NO_KEYS,
      depth: "brief",
      where: raw.origin,
    });
    if ("code" in request || request.sessionId !== sessionId) continue;
    const { requestId, method, time, payloadBytes, mark } = request;
    const key = identity(requestId, method, time, payloadBytes);
    const rival = requests.get(key);
    const isAmbiguous = flaw === "duplicate_key" || (rival && (rival.mark !== mark || rival.payload === "ambiguous"));
    requests.set(key, { mark, payload: isAmbiguous ? "ambiguous" : asObject(asObject(envelope.params).payload) });
  }
  return requests;
}
