import { sha256Hex } from "../../acs/chain.js";
import { type BatchLeaf, keepsBytes, type QuarantineEntry, quarantineDigest } from "../../evidence/anchor.js";
import type { Custody } from "../../evidence/custody.js";
import { eventDigests } from "../../evidence/events.js";
import type { TreeNode } from "../../evidence/log-tree.js";
import type { Sql } from "../../ledger/database.js";
import { eventsOf } from "../../ledger/events.js";
import { type BatchRow, eventBodies, quarantineRows, readTotals, tablesWithOrphans } from "../../ledger/evidence.js";
import { readNodes } from "../../ledger/log.js";
import { countsDiffer } from "../../ledger/step-counts.js";
import type { FaultList } from "./fault-list.js";

/** Checks what the leaves commit to besides sessions: the events that sinks read, the quarantine, and the totals. */
export class BatchContents {
  readonly #totals = { batches: 0, records: 0, quarantined: 0, events: 0 };

  constructor(
    private readonly sql: Sql,
    private readonly custody: Custody,
    private readonly faults: FaultList,
  ) {}

  async check(batches: [BatchRow, BatchLeaf][]): Promise<void> {
    const ids = batches.map(([{ id }]) => id);
    const leaves = new Map(batches.map(([{ id }, leaf]) => [id, leaf]));
    const events = new Map<number, boolean>();
    for await (const rows of eventBodies(this.sql, ids))
      for (const { batch, body } of rows) events.set(batch, this.#areItsEvents(body, leaves.get(batch)));
    const quarantine = new Map<number, QuarantineEntry[]>(ids.map((id) => [id, []]));
    for await (const rows of quarantineRows(this.sql, ids)) {
      for (const { batch, n, bytes, received_at: time, ...entry } of rows) {
        const entries = quarantine.get(batch) ?? [];
        const receivedAt = Number(time);
        const whole = bytes
          ? sha256Hex(bytes) === entry.sha256
          : !keepsBytes(entry) || this.custody.erasedQuarantine(batch, n);
        const intact = whole && n === entries.length && Number.isFinite(receivedAt);
        entries.push(intact ? { ...entry, receivedAt } : { ...entry, receivedAt: 0, sha256: "" });
      }
    }

    for (const [{ id, seq, received_at: time }, leaf] of batches) {
      const altered = (what: string) =>
        this.faults.add("batch_altered", { detail: `It is the ${what} of batch ${seq}.` });
      const expired = this.custody.expiryOf({ seq, time: leaf.time }) !== undefined;
      const held = quarantineDigest(quarantine.get(id) ?? []);
      if (!(events.get(id) ?? expired)) altered("events");
      if (held !== leaf.quarantine && !(expired && held === undefined)) altered("quarantine");
      if (Number(time) !== leaf.time) altered("time");
      this.#totals.batches++;
      this.#totals.records += leaf.counts[0];
      this.#totals.quarantined += leaf.counts[1];
      this.#totals.events += leaf.counts[2];
    }
  }

  /** Only a body that an erasure has rewritten needs to be opened. */
  #areItsEvents(body: Buffer, leaf: BatchLeaf | undefined): boolean {
    if (sha256Hex(body) === leaf?.events) return true;
    try {
      const events = eventsOf(body);
      const erased = events.filter((event) => event.kind === "erased");
      const accounted = erased.length > 0 && erased.every(({ sessionId }) => this.custody.erasureOf(sessionId));
      return accounted && eventDigests(events) === leaf?.event_digests;
    } catch {
      return false;
    }
  }

  /** Bundles and the signer read these, so they must be the tree that the leaves give. */
  async checkNodes(nodes: TreeNode[]): Promise<void> {
    const stored = await readNodes(this.sql, nodes);
    const wrong = nodes.find(({ level, index, hash }) => !stored(level, index)?.equals(hash));
    if (wrong)
      this.faults.add("derived_mismatch", { detail: `It is node ${wrong.index} at level ${wrong.level} of the tree.` });
  }

  async finish(): Promise<void> {
    const stored = await readTotals(this.sql);
    for (const name of ["batches", "records", "quarantined", "events"] as const) {
      if (stored?.[name] === this.#totals[name]) continue;
      const detail = `The ledger counts ${stored?.[name]} for ${name}, and the log ${this.#totals[name]}.`;
      this.faults.add("derived_mismatch", { detail });
    }
    if (await countsDiffer(this.sql)) {
      this.faults.add("derived_mismatch", { detail: "It is one of the counts that charts and rates are read from." });
    }
    for (const table of await tablesWithOrphans(this.sql)) {
      this.faults.add("derived_mismatch", {
        detail: `The table ${table} has rows that belong to no session, batch, agent or host.`,
      });
    }
  }
}
