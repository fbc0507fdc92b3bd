import { Keyring } from "../../audit/check/keyring.js";
import { Rereader, rawOf } from "../../audit/receipt.js";
import { OWN_SENDER } from "../../evidence/frame.js";
import type { Sql } from "../../ledger/database.js";
import { findPair, findSession, type SessionPlace } from "../../ledger/lookups.js";
import type { StepQuery } from "../../model/answers/step-detail.js";
import type { Answer } from "../../model/event.js";
import type { Fact } from "../../model/fact.js";
import type { Attempt, Pair, StepRow } from "../../model/pair.js";
import type { RequestSummary } from "../../model/step.js";
import { type TrailRecord, TrailSearch } from "./trail.js";

/** A step's row, and what its records add to it, as far as they are there. */
export interface FoundAttempt {
  row: StepRow;
  request?: RequestSummary;
  answer?: Answer;
  answerRecord?: number;
  /** There is an answer, and its record was not found. */
  answerLost?: boolean;
}

export interface FoundStep {
  session: SessionPlace;
  pair: Pair;
  attempts: FoundAttempt[];
}

/** Gives each record's facts about one session. Signatures are not checked again: the rows have those results. */
export function factReader(sessionId: string): (record: TrailRecord) => Fact[] {
  const reader = new Rereader(new Keyring());
  return ({ header, bytes }) =>
    header.sender === OWN_SENDER
      ? []
      : reader.read(rawOf(header, bytes)).facts.filter((fact) => fact.sessionId === sessionId);
}

export async function findStep(sql: Sql, ids: StepQuery): Promise<FoundStep | undefined> {
  const session = await findSession(sql, ids.session);
  const pair = session && (await findPair(sql, session, ids.request));
  if (!session || !pair) return undefined;
  const search = new TrailSearch(sql, session);
  const attempts: FoundAttempt[] = [];
  for (const [index, row] of pair.rows.entries()) {
    attempts.push(await reread(search, session.id, row, pair.attempts[index]));
  }
  return { session, pair, attempts };
}

/** An answer can be any number of records after its request. The marks tell it from those of other attempts. */
async function reread(search: TrailSearch, sessionId: string, row: StepRow, attempt: Attempt | undefined) {
  const found: FoundAttempt = { row, answerLost: attempt?.answerMark !== undefined };
  const factsOf = factReader(sessionId);
  for await (const stored of search.walk(row.record, 1)) {
    for (const fact of factsOf(stored)) {
      if (fact.kind === "report") {
        if (attempt || !fact.step || fact.requestId !== row.requestId) continue;
        return { row, request: fact.step.request, answer: fact.step.answer };
      }
      if (fact.request.mark !== attempt?.requestMark) continue;
      found.request = fact.request.summary;
      if (fact.answer && fact.answer.mark === attempt.answerMark) {
        return { row, request: found.request, answer: fact.answer.summary, answerRecord: stored.record };
      }
    }
    if (!found.request || !found.answerLost) break;
  }
  return found;
}
