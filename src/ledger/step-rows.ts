import { SUBAGENT_START } from "../acs/protocol.js";
import { isUuid } from "../model/mark.js";
import type { Pair, StepRow } from "../model/pair.js";
import { CopyRows } from "./copy-rows.js";
import type { Sql } from "./database.js";
import { type Entry, type Kind, kindOf, StepNames } from "./step-names.js";
import { packState } from "./step-state.js";

type Stored<Columns> = {
  [Name in keyof Columns]: undefined extends Columns[Name] ? NonNullable<Columns[Name]> | null : Columns[Name];
};

export interface StoredStep extends Stored<Kind> {
  agent_id: string | null;
  inferred: boolean | null;
  host: string | null;
  session_key: number;
  at: Date;
  pair: string;
  attempt: number;
  record: number;
  payload_bytes: number | null;
  elapsed_ms: number | null;
  /** Null when it is `pair`; empty when the record gives none. */
  request_id: string | null;
  turn_id: string | null;
  ref: string | null;
  subagent: string | null;
  /** Given where the step names none. */
  session_agent: string | null;
  failure: string | null;
  marks: Buffer;
  traits: string | null;
  counted: Pair["counted"] | null;
  state: string | null;
}

/** Selects `StoredStep`s; `s` is the table of steps. */
export const STORED_STEPS = `select s.session_key, s.at, s.pair, s.attempt, s.record, s.payload_bytes, s.elapsed_ms,
    s.request_text as request_id, coalesce(s.turn_text, s.turn::text) as turn_id,
    coalesce(s.subagent, s.ref_text, s.ref::text) as ref, s.subagent, s.failure, s.marks, s.traits, s.counted, s.state,
    case when a.inferred or a.name is null
      then (select agent_id from ledger.sessions where key = s.session_key) end as session_agent,
    a.name as agent_id, a.inferred, h.name as host, k.type, k.method, k.tool, k.decision, k.outcome, k.ran,
    k.approver, k.approval, k.signature, k.policy_id, k.policy_version, k.rule_id, k.reason_codes,
    k.other_policy_ids, k.other_rule_ids,
    k.error_code, k.payload_size, k.failure_class, k.is_failure
  from ledger.steps s left join ledger.step_kinds k on k.id = s.kind
    left join ledger.step_actors a on a.id = s.agent_key left join ledger.step_actors h on h.id = s.host_key`;

export const rowFrom = (stored: StoredStep): StepRow =>
  ({
    requestId: (stored.request_id ?? stored.pair) || undefined,
    method: stored.method ?? undefined,
    time: stored.at.getTime(),
    record: stored.record,
    agentId: stored.inferred ? undefined : (stored.agent_id ?? undefined),
    host: stored.host ?? undefined,
    turnId: stored.turn_id ?? undefined,
    tool: stored.tool ?? undefined,
    ref: stored.ref ?? undefined,
    decision: stored.decision ?? undefined,
    approver: stored.approver ?? undefined,
    policyId: stored.policy_id ?? undefined,
    policyVersion: stored.policy_version ?? undefined,
    ruleId: stored.rule_id ?? undefined,
    otherPolicyIds: stored.other_policy_ids ?? undefined,
    otherRuleIds: stored.other_rule_ids ?? undefined,
    reasonCodes: stored.reason_codes ?? undefined,
    errorCode: stored.error_code ?? undefined,
    elapsedMs: stored.elapsed_ms ?? undefined,
    payloadBytes: stored.payload_bytes ?? undefined,
    signature: stored.signature ?? undefined,
    outcome: stored.outcome ?? undefined,
    ran: stored.ran,
    approval: stored.approval ?? undefined,
    failure: stored.failure === null ? undefined : JSON.parse(stored.failure),
  }) satisfies Record<keyof StepRow, unknown>;

const subagentOf = ({ method, ref }: StepRow) => (method === SUBAGENT_START ? ref : undefined);

/** `shown` has every member. The other may have been through JSON, which leaves out what is undefined. */
function isSameRow(shown: StepRow, row: StepRow): boolean {
  let name: keyof StepRow;
  for (name in shown) {
    if (shown[name] !== row[name] && JSON.stringify(shown[name]) !== JSON.stringify(row[name])) return false;
  }
  return true;
}

/** Whether all that queries show of a stored step is what its pair says. It may throw on a row that was altered. */
export function isStepOf(stored: StoredStep, pair: Pair): boolean {
  const row = pair.rows[stored.attempt];
  if (!row || !isSameRow(rowFrom(stored), row)) return false;
  const kind = kindOf(row, pair);
  return (
    stored.agent_id === (row.agentId ?? stored.session_agent) &&
    stored.type === kind.type &&
    stored.is_failure === kind.is_failure &&
    stored.failure_class === (kind.failure_class ?? null) &&
    stored.payload_size === (kind.payload_size ?? null) &&
    stored.subagent === (subagentOf(row) ?? null)
  );
}

const COLUMNS = `session_key, at, kind, agent_key, host_key, elapsed_ms, record, payload_bytes, attempt, pair, turn,
  turn_text, ref, ref_text, subagent, request_text, failure, marks, state, traits, counted`;

interface NewStep {
  sessionKey: number;
  pair: Pair;
  index: number;
  row: StepRow;
  kind: Entry;
  agent: Entry | undefined;
  host: Entry | undefined;
}

/** The rows that one transaction adds. */
export class NewSteps {
  readonly #names = new StepNames();
  readonly #rows: NewStep[] = [];

  add(sessionKey: number, sessionAgent: string | undefined, pair: Pair): void {
    for (const [index, row] of pair.rows.entries()) {
      const kind = this.#names.kind(kindOf(row, pair));
      // A failure report names no agent. Without its session's, the steps that ran unguarded would be no agent's.
      const agent = this.#names.actor(row.agentId ?? sessionAgent, row.agentId === undefined);
      this.#rows.push({ sessionKey, pair, index, row, kind, agent, host: this.#names.actor(row.host) });
    }
  }

  async send(sql: Sql): Promise<void> {
    await this.#names.resolve(sql);
    const rows = new CopyRows(`ledger.steps (${COLUMNS})`);
    for (const { sessionKey, pair, index, row, kind, agent, host } of this.#rows) {
      const subagent = subagentOf(row);
      const { marks, state } = packState(pair, index);
      const traits = pair.attempts[index]?.traits;
      rows.row().bigint(sessionKey).time(row.time).bigint(kind.id);
      for (const actor of [agent, host]) actor ? rows.bigint(actor.id) : rows.text(undefined);
      rows.double(row.elapsedMs).integer(row.record).integer(row.payloadBytes).smallint(index).uuid(pair.key);
      addId(rows, row.turnId);
      addId(rows, subagent === undefined ? row.ref : undefined);
      rows
        .text(subagent)
        .text(row.requestId === pair.key ? undefined : (row.requestId ?? ""))
        .text(row.failure && JSON.stringify(row.failure))
        .bytes(marks)
        .text(state)
        .text(traits && JSON.stringify(traits))
        .jsonb(index === 0 ? pair.counted : undefined);
    }
    await rows.send(sql);
  }
}

function addId(rows: CopyRows, id: string | undefined): void {
  if (id !== undefined && isUuid(id)) rows.uuid(id).text(undefined);
  else rows.text(undefined).text(id);
}
