import type { Sql } from "../../ledger/database.js";
import { findPair, type SessionPlace } from "../../ledger/lookups.js";
import type { Lineage, LineageNode } from "../../model/answers/step-detail.js";
import type { Fact } from "../../model/fact.js";
import type { StepRow } from "../../model/pair.js";
import type { Provenance } from "../../model/step.js";
import { type FoundAttempt, type FoundStep, factReader } from "./find.js";
import { TrailSearch } from "./trail.js";

const MAX_ANCESTORS = 200;
const MAX_WANTED = 1000;
/** Up to so many ids are looked for in a record's bytes, which is much quicker than reading it. */
const MAX_SIFTED = 32;
const NEEDS_NO_ESCAPE = /^[\w.:-]+$/;

type Bringer = Pick<StepRow, "requestId" | "method" | "tool" | "record">;

class Ancestry {
  readonly nodes: LineageNode[] = [];
  /** Ids that are derived from and not yet found, with their depth. */
  readonly wanted = new Map<string, number>();
  readonly #found = new Set<string | undefined>();
  ancestors = 0;

  add({ provenance_id: id, origin, source_id, derived_from = [] }: Provenance, step: Bringer, depth: number): void {
    this.#found.add(id);
    if (id !== undefined) this.wanted.delete(id);
    this.nodes.push({
      provenance_id: id ?? null,
      origin: origin ?? null,
      source_id: source_id ?? null,
      derived_from,
      depth,
      request_id: step.requestId ?? null,
      method: step.method ?? null,
      tool: step.tool ?? null,
      record: step.record,
    });
    for (const parent of derived_from) {
      if (!this.#found.has(parent)) this.wanted.set(parent, Math.min(depth + 1, this.wanted.get(parent) ?? depth + 1));
    }
  }

  isWanted = ({ provenance_id: id }: Provenance): boolean => id !== undefined && this.wanted.has(id);

  get isFull(): boolean {
    return this.ancestors >= MAX_ANCESTORS || this.wanted.size > MAX_WANTED;
  }

  /** One step can bring both an ancestor and what that derives from, in either order. */
  addWanted(declared: Provenance[], step: Bringer): void {
    for (let one = declared.find(this.isWanted); one && !this.isFull; one = declared.find(this.isWanted)) {
      this.add(one, step, this.wanted.get(one.provenance_id ?? "") ?? 0);
      this.ancestors++;
    }
  }

  mayBeIn(bytes: Buffer): boolean {
    if (this.wanted.size > MAX_SIFTED || bytes.includes("\\u")) return true;
    return [...this.wanted.keys()].some((id) => !NEEDS_NO_ESCAPE.test(id) || bytes.includes(id));
  }
}

/** Anyone can send a request that is rejected or badly signed, so it tells nothing of where data came from. */
const isCredible = ({ outcome, signature }: StepRow) => outcome !== "rejected" && signature !== "invalid";

/** A step's provenance and its ancestors. Each id is taken from the nearest earlier step that declares it. */
export async function lineageOf(sql: Sql, { session, attempts }: FoundStep): Promise<Lineage> {
  const own: FoundAttempt | undefined = attempts.find(({ row }) => isCredible(row)) ?? attempts[0];
  const ancestry = new Ancestry();
  if (own) for (const provenance of own.request?.provenance ?? []) ancestry.add(provenance, own.row, 0);

  const search = new TrailSearch(sql, session);
  const factsOf = factReader(session.id);
  // From the step's own record, which may be a batch that also holds earlier steps.
  for await (const stored of own && ancestry.wanted.size > 0 ? search.walk(own.row.record, -1) : []) {
    for (const fact of ancestry.mayBeIn(stored.bytes) ? factsOf(stored).reverse() : []) {
      const declared = (fact.kind === "exchange" ? fact.request.summary : fact.step?.request)?.provenance ?? [];
      const step = declared.some(ancestry.isWanted) && (await bringerOf(sql, session, fact, stored.record));
      if (step) ancestry.addWanted(declared, step);
    }
    if (ancestry.wanted.size === 0 || ancestry.isFull) break;
  }
  const missing = [...ancestry.wanted.keys()].slice(0, MAX_WANTED);
  const stopped = missing.length > 0 && (search.truncated || ancestry.isFull);
  return {
    nodes: ancestry.nodes.sort((a, b) => a.depth - b.depth),
    missing,
    truncated: stopped || Boolean(own?.request?.provenanceOmitted),
  };
}

async function bringerOf(sql: Sql, session: SessionPlace, fact: Fact, record: number): Promise<Bringer | undefined> {
  if (fact.kind === "report") return { requestId: fact.requestId, method: fact.method, tool: fact.tool, record };
  const { requestId, mark } = fact.request;
  const { rows = [], attempts = [] } = (await findPair(sql, session, requestId ?? mark)) ?? {};
  return rows.find((row, index) => attempts[index]?.requestMark === mark && isCredible(row));
}
