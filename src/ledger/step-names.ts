import { type Decision, HELLO, PING } from "../acs/protocol.js";
import type { Pair, StepRow } from "../model/pair.js";
import type { Sql } from "./database.js";

// What many steps share is stored once: a step's row points at its kind, its agent and its host.

const KIB = 1024;
const PAYLOAD_SIZES: [below: number, name: string][] = [
  [KIB, "under 1 KiB"],
  [4 * KIB, "1-4 KiB"],
  [16 * KIB, "4-16 KiB"],
  [64 * KIB, "16-64 KiB"],
  [256 * KIB, "64-256 KiB"],
  [Number.POSITIVE_INFINITY, "256 KiB or more"],
];

const sizeOf = (bytes: number | undefined) =>
  bytes === undefined ? undefined : PAYLOAD_SIZES.find(([below]) => bytes < below)?.[1];

function typeOf({ outcome, method }: StepRow) {
  if (outcome === "rejected") return "rejected";
  return method === HELLO ? "handshake" : method === PING ? "ping" : "step";
}

const STRICTEST_FIRST: Decision[] = ["deny", "ask", "defer", "modify", "allow"];

/** A pair fails once, however often its request was sent. The row that stands for it has the verdict that it voids. */
function failedRow({ rows }: Pair): StepRow | undefined {
  if (rows.length === 1) return rows[0];
  const failed = rows.filter(({ failure }) => failure);
  const rank = ({ decision }: StepRow) => (decision ? STRICTEST_FIRST.indexOf(decision) : STRICTEST_FIRST.length);
  return failed.sort((a, b) => rank(a) - rank(b) || a.time - b.time)[0];
}

/** The columns of `ledger.step_kinds`. */
export const kindOf = (row: StepRow, pair: Pair) => ({
  type: typeOf(row),
  method: row.method,
  tool: row.tool,
  decision: row.decision,
  outcome: row.outcome,
  ran: row.ran,
  approver: row.approver,
  approval: row.approval,
  signature: row.signature,
  policy_id: row.policyId,
  policy_version: row.policyVersion,
  rule_id: row.ruleId,
  other_policy_ids: row.otherPolicyIds,
  other_rule_ids: row.otherRuleIds,
  reason_codes: row.reasonCodes,
  error_code: row.errorCode,
  payload_size: sizeOf(row.payloadBytes ?? row.failure?.payload_bytes),
  failure_class: row.failure?.class,
  is_failure: row.failure !== undefined && row === failedRow(pair),
});
export type Kind = ReturnType<typeof kindOf>;

/** A row of a dictionary. It has its id once `resolve` is done. */
export interface Entry {
  id: number;
}

/** The kinds and actors of one transaction. */
export class StepNames {
  readonly #kinds = new Map<string, Entry>();
  readonly #actors = new Map<string, Entry>();

  kind = (kind: Kind): Entry => entryIn(this.#kinds, JSON.stringify(kind));
  actor = (name: string | undefined, inferred = false): Entry | undefined =>
    name === undefined ? undefined : entryIn(this.#actors, JSON.stringify({ name, inferred }));

  async resolve(sql: Sql): Promise<void> {
    if (this.#kinds.size === 0) return;
    const dictionaries = [this.#kinds, this.#actors];
    const [found] = await sql.query<{ ids: number[][] }>(
      "select json_build_array(kinds, actors) as ids from ledger.name_ids($1, $2)",
      dictionaries.map((entries) => [...entries.keys()].join("\n")),
    );
    for (const [which, entries] of dictionaries.entries()) {
      for (const [index, entry] of [...entries.values()].entries()) {
        const id = found?.ids[which]?.[index];
        if (id === undefined) throw new Error("the ledger gave no id for a step's kind or actor");
        entry.id = id;
      }
    }
  }
}

function entryIn(entries: Map<string, Entry>, line: string): Entry {
  let entry = entries.get(line);
  if (!entry) {
    entry = { id: 0 };
    entries.set(line, entry);
  }
  return entry;
}
