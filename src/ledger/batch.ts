import { sha256Hex } from "../acs/chain.js";
import {
  anchorHash,
  BATCH_FORMAT,
  type BatchLeaf,
  formatLeaf,
  groupRoots,
  keepsBytes,
  type QuarantineEntry,
  quarantineDigest,
} from "../evidence/anchor.js";
import { SESSION_ERASED } from "../evidence/custody.js";
import { eventDigests, ownerOf } from "../evidence/events.js";
import { extendTrail } from "../evidence/frame.js";
import { rootOf } from "../evidence/merkle.js";
import type { Event, FindingEvent } from "../model/event.js";
import type { Raw } from "../model/raw.js";
import type { Summary } from "../model/session.js";
import { addPartitions, BlockWriter, type Location } from "./blocks.js";
import { compressAside } from "./compression.js";
import { CopyRows } from "./copy-rows.js";
import type { Sql } from "./database.js";
import type { StoredSession } from "./sessions.js";
import { TrailRuns } from "./trails.js";

/** A record on its way into one or more trails. */
export interface Unstored {
  header: string;
  bytes: Buffer;
  finding?: FindingEvent;
  location?: Location;
  /** How many trails it is in. */
  trails?: number;
}

/** The evidence that one transaction adds. */
export class Batch {
  readonly events: Event[] = [];
  readonly counts = { records: 0, resent: 0, quarantined: 0 };
  readonly #trails = new Map<StoredSession, Unstored[]>();
  readonly #quarantine: (QuarantineEntry & { bytes?: Buffer })[] = [];
  readonly #released = new CopyRows("ledger.released (batch, n)");
  readonly #blocks = new BlockWriter();

  /** A batch of records or of sessions' events needs the partitions of `time` to be there. */
  constructor(
    readonly time: number,
    private readonly extra: Pick<BatchLeaf, "tick" | "follows" | "notice"> = {},
  ) {}

  /** Returns the record's number in the session's trail. */
  append(session: StoredSession, record: Unstored): number {
    const trail = this.#trails.get(session) ?? [];
    this.#trails.set(session, trail);
    trail.push(record);
    record.trails = (record.trails ?? 0) + 1;
    return ++session.records;
  }

  release([batch, n]: [batch: number, n: number]): void {
    this.#released.row().bigint(batch).integer(n);
  }

  /** Keeps where a record of an erased session came from, and its digest. */
  withhold(raw: Raw): void {
    this.quarantine(raw, { code: SESSION_ERASED, reason: "It names an erased session, so only its digest is kept." });
  }

  quarantine(
    { origin, receivedAt, bytes, oversize, encoding }: Raw,
    { code, reason }: Pick<QuarantineEntry, "code" | "reason">,
  ): void {
    this.counts.quarantined++;
    const size = oversize?.bytes ?? bytes.length;
    const sha256 = oversize?.sha256 ?? sha256Hex(bytes);
    const kept = keepsBytes({ code, size }) ? bytes : undefined;
    this.#quarantine.push({
      receivedAt,
      origin: JSON.stringify({ ...origin, encoding }),
      code,
      reason,
      size,
      sha256,
      bytes: kept,
    });
  }

  /** Frames the records and extends the trails. Each session's records go together, so that it reads from few blocks. */
  pack(): void {
    for (const [session, trail] of this.#inOrder()) {
      for (const record of trail) {
        record.location ??= this.#blocks.add(record.header, record.bytes);
        session.trail = extendTrail(session.trail, record.location.digest);
      }
    }
  }

  /**
   * Writes the batch after `pack`, and returns its place in the log, or undefined if there was nothing to write.
   * It must be the last thing before the commit: it ends by taking the lock that orders all batches.
   */
  async write(sql: Sql, summaries: Map<StoredSession, Summary> = new Map()): Promise<number | undefined> {
    const { records, resent, quarantined } = this.counts;
    await this.#released.send(sql);
    if (this.#trails.size + this.events.length + quarantined === 0 && !this.extra.follows) {
      if (resent > 0) await sql.query("update ledger.head set resent = resent + $1", [resent]);
      return undefined;
    }
    const texts = this.events.map((event) => JSON.stringify(event));
    const eventsBody = compressAside(Buffer.from(`[${texts.join()}]`));
    const owners = new Set(this.events.flatMap((event) => ownerOf(event) ?? []));
    if (this.#trails.size + owners.size + quarantined === 0) await addPartitions(sql, this.time);
    const [{ id = 0 } = {}] = await sql.query<{ id?: number }>("select nextval('ledger.batch_ids') as id");
    const { tags, hashes } = await this.#writeTrails(sql, id, summaries);
    await this.#blocks.send(sql, id, this.time);
    await this.#writeQuarantine(sql, id);
    await this.#noteLoneEvents(sql, id, owners);

    const groups = groupRoots(hashes);
    const events = await eventsBody;
    const leaf = formatLeaf({
      format: BATCH_FORMAT,
      time: this.time,
      counts: [records, quarantined, this.events.length],
      anchors: hashes.length,
      anchors_root: rootOf(groups).toString("hex"),
      session_tags: sha256Hex(tags),
      events: sha256Hex(events),
      event_digests: owners.size > 0 ? eventDigests(this.events, texts) : undefined,
      quarantine: quarantineDigest(this.#quarantine),
      ...this.extra,
    });
    await sql.query("insert into ledger.events values ($1, $2, $3)", [id, new Date(this.time), events]);
    const [row] = await sql.query<{ seq: number }>(
      `with head as (update ledger.head set batches = batches + 1, records = records + $7, resent = resent + $8,
         quarantined = quarantined + $9, events = events + $10 returning batches - 1 as seq)
       insert into ledger.batches select $1, seq, $2, $3, $4, $5, $6 from head returning seq`,
      [
        id,
        new Date(this.time),
        leaf,
        tags,
        Buffer.concat(hashes),
        Buffer.concat(groups),
        records,
        resent,
        quarantined,
        this.events.length,
      ],
    );
    if (!row) throw new Error("the table ledger.head has lost its row");
    return row.seq;
  }

  #inOrder = () => [...this.#trails].sort(([a], [b]) => a.key - b.key);

  async #writeTrails(sql: Sql, batch: number, summaries: Map<StoredSession, Summary>) {
    const runs = new TrailRuns();
    const findings = new CopyRows(
      "ledger.findings (session_key, record, at, count, rule, episode, change, severity, request_id, description)",
    );
    const shared = new CopyRows("ledger.shared_records (session_key, batch, n, block, slot)");
    const hashes: Buffer[] = [];
    let tags = "";
    for (const [stored, trail] of this.#inOrder()) {
      const { head, sealed = false } = summaries.get(stored) ?? {};
      let n = stored.records - trail.length;
      const locations = trail.map(({ location }) => location as Location);
      runs.add({ sessionKey: stored.key, batch, first: n + 1, sealed, head }, locations);
      for (const { location, finding: event, trails = 1 } of trail) {
        n++;
        if (trails > 1)
          shared.row().bigint(stored.key).bigint(batch).integer(n).integer(location?.block).integer(location?.slot);
        if (!event) continue;
        const { time, count, rule, episode, severity, requestId, description } = event.finding;
        findings.row().bigint(stored.key).integer(n).time(time).integer(count).text(rule).text(episode);
        findings.text(event.change).text(severity).text(requestId).text(description);
      }
      tags += stored.tag;
      const { records, session } = stored;
      hashes.push(anchorHash({ session_id: session.id, records, trail: stored.trail, head: head ?? null, sealed }));
    }
    await runs.send(sql);
    await findings.send(sql);
    await shared.send(sql);
    return { tags: Buffer.from(tags, "hex"), hashes };
  }

  /** Erasure finds a session's other events by its records. */
  async #noteLoneEvents(sql: Sql, batch: number, owners: Set<string>): Promise<void> {
    const recorded = new Set([...this.#trails.keys()].map(({ session }) => session.id));
    const rows = new CopyRows("ledger.lone_events (session_id, batch)");
    for (const id of owners) if (!recorded.has(id)) rows.row().text(id).bigint(batch);
    await rows.send(sql);
  }

  async #writeQuarantine(sql: Sql, batch: number): Promise<void> {
    const rows = new CopyRows(
      "ledger.quarantine (batch, batch_at, n, received_at, origin, code, reason, size, sha256, bytes)",
    );
    for (const [n, { receivedAt, origin, code, reason, size, sha256, bytes }] of this.#quarantine.entries()) {
      rows.row().bigint(batch).time(this.time).integer(n).time(receivedAt).text(origin).text(code).text(reason);
      rows.bigint(size).hex(sha256).bytes(bytes);
    }
    await rows.send(sql);
  }
}
