import type { Needs } from "../audit/fold.js";
import { newBook, type Workbench } from "../audit/workbench.js";
import type { Attempt, Book, Claims, Pair, StepRow } from "../model/pair.js";
import type { Traits } from "../model/traits.js";
import { CopyRows } from "./copy-rows.js";
import type { Sql } from "./database.js";

// A pair is stored as its rows. What queries do not need goes into `state`, as a JSON array with this layout.
type State = [
  resendMarks: string[] | 0,
  requestMark: string | 0,
  answerMark: string | 0,
  placeMark: string | 0,
  hasEntries: 0 | 1,
  span: string | 0,
  claims: Claims | 0,
  suspect: string | 0,
  counted: NonNullable<Pair["counted"]> | 0,
  traits: Traits | 0,
];

export interface StoredStep {
  session_key: number;
  at: Date;
  pair: string;
  attempt: number;
  record: number;
  error_code: number | null;
  payload_bytes: number | null;
  elapsed_ms: number | null;
  request_id: string | null;
  method: string | null;
  agent_id: string | null;
  host: string | null;
  turn_id: string | null;
  tool: string | null;
  ref: string | null;
  approver: string | null;
  approval: StepRow["approval"] | null;
  decision: StepRow["decision"] | null;
  outcome: StepRow["outcome"] | null;
  ran: StepRow["ran"];
  signature: StepRow["signature"] | null;
  policy_id: string | null;
  policy_version: string | null;
  rule_id: string | null;
  reason_codes: string | null;
  failure: string | null;
  state: string;
}

const COLUMNS = `session_key, at, pair, attempt, record, error_code, payload_bytes, elapsed_ms, request_id, method,
  agent_id, host, turn_id, tool, ref, decision, approver, approval, outcome, ran, signature, policy_id, policy_version,
  rule_id, reason_codes, failure, state`;

export const rowFrom = (stored: StoredStep): StepRow => ({
  requestId: (stored.request_id ?? stored.pair) || undefined,
  method: stored.method ?? undefined,
  time: stored.at.getTime(),
  record: stored.record,
  agentId: stored.agent_id ?? undefined,
  host: stored.host ?? undefined,
  turnId: stored.turn_id ?? undefined,
  tool: stored.tool ?? undefined,
  ref: stored.ref ?? undefined,
  decision: stored.decision ?? undefined,
  approver: stored.approver ?? undefined,
  policyId: stored.policy_id ?? undefined,
  policyVersion: stored.policy_version ?? undefined,
  ruleId: stored.rule_id ?? undefined,
  reasonCodes: stored.reason_codes === null ? undefined : JSON.parse(stored.reason_codes),
  errorCode: stored.error_code ?? undefined,
  elapsedMs: stored.elapsed_ms ?? undefined,
  payloadBytes: stored.payload_bytes ?? undefined,
  signature: stored.signature ?? undefined,
  outcome: stored.outcome ?? undefined,
  ran: stored.ran,
  approval: stored.approval ?? undefined,
  failure: stored.failure === null ? undefined : JSON.parse(stored.failure),
});

/** The pairs and memos of one transaction. */
export class Books {
  readonly #books = new Map<number, Book>();
  readonly #stored = new Set<Pair>();

  /** `needs` is by session key, and leaves out sessions that are new. */
  static async load(sql: Sql, needs: Map<number, Needs>): Promise<Books> {
    const books = new Books();
    const named = (select: (needs: Needs) => Iterable<string>) => {
      const [keys, names]: [number[], string[]] = [[], []];
      for (const [key, wanted] of needs) {
        for (const name of select(wanted)) {
          keys.push(key);
          names.push(name);
        }
      }
      return [keys, names] as const;
    };
    const whole = [...needs].filter(([, { allPairs }]) => allPairs).map(([key]) => key);
    const [pairSessions, pairs] = named((wanted) => (wanted.allPairs ? [] : wanted.pairs));
    if (pairs.length + whole.length > 0) {
      // `offset 0` keeps the planner to index probes while the table's statistics still say that it is empty.
      const rows = await sql.query<StoredStep>(
        `select s.* from unnest($1::bigint[], $2::uuid[]) as wanted(key, pair),
           lateral (select * from ledger.steps where session_key = wanted.key and pair = wanted.pair offset 0) s
         union all select * from ledger.steps where session_key = any($3::bigint[]) order by attempt`,
        [`{${pairSessions}}`, `{${pairs}}`, whole],
      );
      for (const row of rows) books.#restore(row);
    }
    const [memoSessions, memos] = named((wanted) => wanted.memos);
    if (memos.length > 0) {
      const rows = await sql.query<{ session_key: number; name: string; value: string }>(
        `select m.* from unnest($1::bigint[], $2::text[]) as wanted(key, name),
           lateral (select * from ledger.memos where session_key = wanted.key and name = wanted.name offset 0) m`,
        [memoSessions, memos],
      );
      for (const { session_key: key, name, value } of rows) books.of(key).memos.set(name, value);
    }
    return books;
  }

  of(sessionKey: number): Book {
    const book = this.#books.get(sessionKey) ?? newBook();
    this.#books.set(sessionKey, book);
    return book;
  }

  async save(sql: Sql, benches: [sessionKey: number, Workbench][]): Promise<void> {
    const rows = new CopyRows(`ledger.steps (${COLUMNS})`);
    const replaced: [number[], string[]] = [[], []];
    const memos: [number[], string[], string[]] = [[], [], []];
    for (const [key, { changedPairs, changedMemos, book }] of benches) {
      for (const pair of changedPairs) {
        if (this.#stored.has(pair)) {
          replaced[0].push(key);
          replaced[1].push(pair.key);
        }
        addRows(rows, key, pair);
      }
      for (const name of changedMemos) {
        memos[0].push(key);
        memos[1].push(name);
        memos[2].push(book.memos.get(name) ?? "");
      }
    }
    if (replaced[0].length > 0) {
      await sql.query(
        `delete from ledger.steps where ctid = any(array(
           select s.ctid from unnest($1::bigint[], $2::uuid[]) as old(key, pair),
             lateral (select ctid from ledger.steps where session_key = old.key and pair = old.pair offset 0) s))`,
        replaced,
      );
    }
    await rows.send(sql);
    if (memos[0].length > 0) {
      await sql.query(
        `insert into ledger.memos select * from unnest($1::bigint[], $2::text[], $3::text[])
         on conflict (session_key, name) do update set value = excluded.value`,
        memos,
      );
    }
  }

  #restore(stored: StoredStep): void {
    const { pairs } = this.of(stored.session_key);
    const pair = pairs.get(stored.pair) ?? { key: stored.pair, attempts: [], resendMarks: [], rows: [] };
    pairs.set(pair.key, pair);
    this.#stored.add(pair);
    const [resendMarks, requestMark, answerMark, placeMark, hasEntries, span, claims, suspect, counted, traits]: State =
      JSON.parse(stored.state);
    const row = rowFrom(stored);
    pair.rows.push(row);
    if (resendMarks) pair.resendMarks = resendMarks;
    if (claims) pair.claims = claims;
    if (counted) pair.counted = counted;
    if (!requestMark) return;
    pair.attempts.push({
      ...row,
      method: row.method ?? "",
      requestMark,
      answerMark: answerMark || undefined,
      placeMark: placeMark || undefined,
      hasEntries: hasEntries ? true : undefined,
      span: span || undefined,
      suspect: suspect || undefined,
      traits: traits || undefined,
    });
  }
}

function addRows(rows: CopyRows, sessionKey: number, pair: Pair): void {
  for (const [index, row] of pair.rows.entries()) {
    rows
      .row()
      .bigint(sessionKey)
      .time(row.time)
      .uuid(pair.key)
      .integer(index)
      .integer(row.record)
      .integer(row.errorCode)
      .integer(row.payloadBytes)
      .double(row.elapsedMs)
      .text(row.requestId === pair.key ? undefined : (row.requestId ?? ""))
      .text(row.method)
      .text(row.agentId)
      .text(row.host)
      .text(row.turnId)
      .text(row.tool)
      .text(row.ref)
      .text(row.decision)
      .text(row.approver)
      .text(row.approval)
      .text(row.outcome)
      .text(row.ran)
      .text(row.signature)
      .text(row.policyId)
      .text(row.policyVersion)
      .text(row.ruleId)
      .text(row.reasonCodes && JSON.stringify(row.reasonCodes))
      .text(row.failure && JSON.stringify(row.failure))
      .text(JSON.stringify(stateOf(index === 0 ? pair : undefined, pair.attempts[index])));
  }
}

/** The first row also holds what belongs to the whole pair. */
const stateOf = (pair: Pair | undefined, attempt: Attempt | undefined): State => [
  pair?.resendMarks.length ? pair.resendMarks : 0,
  attempt?.requestMark ?? 0,
  attempt?.answerMark ?? 0,
  attempt?.placeMark ?? 0,
  attempt?.hasEntries ? 1 : 0,
  attempt?.span ?? 0,
  pair?.claims ?? 0,
  attempt?.suspect ?? 0,
  pair?.counted ?? 0,
  attempt?.traits ?? 0,
];

/** Selects `StoredStep`s; `s` is the table of steps. */
export const STORED_STEPS = "select * from ledger.steps s";

/** Whether all that queries show of a stored step is what its pair says. It may throw on a row that was altered. */
export const isStepOf = (stored: StoredStep, pair: Pair): boolean =>
  JSON.stringify(rowFrom(stored)) === JSON.stringify(pair.rows[stored.attempt]);
