import { canonical } from "../acs/canonical.js";
import { entryContent, entryHash, GENESIS, recipeEntry, sha256Hex } from "../acs/chain.js";
import { asObject, type JsonObject } from "../acs/json.js";
import type { Request } from "./records.js";

/**
 * `own`: the Guardian's clock and the turn id, as the Go Guardian writes them. `recipe`: as the Python Guardian does.
 * `none`: the same, but left out of the records.
 */
export type EntryStyle = "own" | "recipe" | "none";

/** What an approver granted for the rest of the session. */
export interface IntentGrant {
  askRequestId: string;
  approver: JsonObject;
  extension: JsonObject;
}

/** One session's chain, as its Guardian writes it. */
export class GuardianChain {
  head = GENESIS;
  steps = 0;
  entries = 0;

  constructor(readonly style: EntryStyle) {}

  /** The entries that the step adds. Only a Guardian with entries of its own records a grant. */
  append({ method, params }: Request, timestamp: string, grant?: IntentGrant): JsonObject[] {
    this.steps++;
    const entry = recipeEntry(method, params, sha256Hex(canonical(params)));
    if (this.style !== "own") return [this.link(entry)];

    entry.timestamp = timestamp;
    const turnId = asObject(params.metadata).turn_id;
    if (turnId !== undefined) entry.turn_id = turnId;
    const own = this.link(entry);
    if (grant === undefined) return [own];
    const extension = this.link({
      entry_id: `${params.request_id}/intent_extension`,
      step_id: grant.askRequestId,
      step_type: "intent_extension",
      timestamp,
      approver: grant.approver,
      intent_extension: grant.extension,
    });
    return [own, extension];
  }

  /** The Guardian forgets the session, so the next entry is a first entry again. */
  restart(): void {
    this.head = GENESIS;
  }

  private link(entry: JsonObject): JsonObject {
    const previous = this.head;
    this.head = entryHash(entryContent(entry), previous);
    this.entries++;
    entry.previous_hash = previous === GENESIS ? null : previous;
    entry.entry_hash = this.head;
    return entry;
  }
}
