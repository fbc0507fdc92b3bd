import { readFileSync } from "node:fs";
import { OWN_SENDER, parseHeader, splitFrame } from "../../src/evidence/frame.js";
import { framesOf } from "../../src/ledger/blocks.js";
import { eventsOf } from "../../src/ledger/events.js";
import { toOcsf } from "../../src/map/ocsf.js";
import { toSpans } from "../../src/map/spans.js";
import type { Event } from "../../src/model/event.js";
import { query } from "../support/ledger.js";
import type { Cluster } from "./cluster.js";
import { spanKey } from "./receiver.js";

/** From the blocks themselves, not from any index or count. Latin-1 keeps every byte. */
export async function storedRecords(url: string, since = new Date(0)) {
  const blocks = await query(url, "select body from ledger.blocks where received_at >= $1", [since]);
  return blocks
    .flatMap(({ body }) => framesOf(body).map((frame) => splitFrame(frame)!))
    .map(({ header, bytes }) => ({ header: parseHeader(header)!, text: bytes.toString("latin1") }))
    .filter(({ header }) => header.sender !== OWN_SENDER);
}

/** What `wanted` has that `found` lacks, and the reverse. Only the first few are given. */
export function difference(wanted: string[], found: string[]) {
  const lacking = (all: string[], some: Set<string>) =>
    all
      .filter((item) => !some.has(item))
      .slice(0, 8)
      .map((item) => item.slice(0, 300));
  return { missing: lacking(wanted, new Set(found)), extra: lacking(found, new Set(wanted)) };
}

export const NO_DIFFERENCE = { missing: [], extra: [] };

/** An unreadable line that Kafka holds twice is kept twice, so those count by their place. */
export async function compareRecords(url: string, sent: string[]) {
  const records = (await storedRecords(url)).map(({ text }) => text);
  const quarantined = await query(url, "select origin, bytes from ledger.quarantine");
  const identities = [...records, ...quarantined.map(({ origin }) => origin)];
  const wanted = sent.map((text) => Buffer.from(text).toString("latin1"));
  const found = [...records, ...quarantined.map(({ bytes }) => bytes.toString("latin1"))];
  return { ...difference(wanted, found), repeated: identities.length - new Set(identities).size };
}

/** The whole text of each OCSF event is compared, and each span's ids and name. */
export async function compareSinks({ owner, disk, receivers }: Cluster) {
  const bodies = await query(owner.url, "select body from ledger.events");
  const events = bodies.flatMap(({ body }) => eventsOf(body) as Event[]);
  const ocsf = events.flatMap((event) => toOcsf(event, { allowClass: 6002 })).map((one) => JSON.stringify(one));
  return {
    file: difference(ocsf, readFileSync(disk.file, "utf8").trimEnd().split("\n")),
    siem: difference(ocsf, receivers.siem.items),
    traces: difference(events.flatMap(toSpans).map(spanKey), receivers.traces.items),
  };
}

/** The findings that stand, and each session's verdict and outcomes. */
export async function conclusions(url: string): Promise<string[]> {
  const findings = await query(
    url,
    `select concat_ws(' ', id, rule, episode, severity, count, request_id) as line from ledger.sessions join
       (select distinct on (session_key, rule, episode) * from ledger.findings order by session_key, rule, episode, record desc)
         latest on session_key = key where change <> 'retracted'`,
  );
  const sessions = await query(
    url,
    "select concat_ws(' ', id, verdict, steps, outcomes::jsonb) as line from ledger.sessions",
  );
  return [...findings, ...sessions].map(({ line }) => line);
}
