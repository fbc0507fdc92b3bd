import type { Sql } from "../../ledger/database.js";
import type { StepContent, StepDetail, StepQuery } from "../../model/answers/step-detail.js";
import type { Content } from "../../model/event.js";
import { contentOfStep } from "../delivery/content.js";
import { type FoundAttempt, findStep } from "./find.js";
import { lineageOf } from "./lineage.js";

/** For all of a step's attempts together. */
const MAX_CONTENT_BYTES = 1024 * 1024;

/** Holds only what events hold, and so no content. */
export async function stepDetail(sql: Sql, ids: StepQuery): Promise<StepDetail | undefined> {
  const step = await findStep(sql, ids);
  if (!step) return undefined;
  return {
    session_id: ids.session,
    request_id: ids.request,
    attempts: step.attempts.map(({ row, request, answer }) => ({
      record: row.record,
      time: new Date(row.time).toISOString(),
      method: row.method ?? null,
      tool: row.tool ?? null,
      outcome: row.outcome ?? null,
      ran: row.ran,
      signature: row.signature ?? null,
      error_code: row.errorCode ?? null,
      decision: row.decision ?? null,
      verdict: answer?.decision ?? null,
      details: request?.details ?? {},
    })),
    failures: step.pair.claims?.failures ?? [],
    lineage: await lineageOf(sql, step),
  };
}

/** As a sink with `content: include` gets it, but also of a step that was never answered. */
export async function stepContent(sql: Sql, ids: StepQuery): Promise<StepContent | undefined> {
  const step = await findStep(sql, ids);
  if (!step) return undefined;
  const maxBytes = Math.floor(MAX_CONTENT_BYTES / step.attempts.length);
  const attempts: StepContent["attempts"] = [];
  for (const attempt of step.attempts) {
    const content = await contentOf(sql, ids.session, attempt, maxBytes);
    const shown = "json" in content ? content : undefined;
    attempts.push({
      record: attempt.row.record,
      json: shown?.json ?? null,
      redacted: shown?.redacted ?? false,
      truncated_from_bytes: shown?.truncated_from_bytes ?? null,
      withheld: "withheld" in content ? content.withheld : null,
    });
  }
  return { session_id: ids.session, request_id: ids.request, attempts };
}

async function contentOf(sql: Sql, sessionId: string, found: FoundAttempt, maxBytes: number): Promise<Content> {
  const { row, request, answer, answerRecord: record = row.record, answerLost } = found;
  if (!request) return { withheld: "not_in_ledger" };
  // The answer may have redacted it.
  if (answerLost) return { withheld: "answer_unknown" };
  if (answer?.ambiguous) return { withheld: "ambiguous" };
  const step = {
    sessionId,
    requestId: row.requestId,
    method: row.method,
    source: { record, requestRecord: record === row.record ? undefined : row.record },
    answer: answer?.decision || answer?.errorCode !== undefined ? answer : undefined,
  };
  return contentOfStep(sql, step, { mode: "include", maxBytes });
}
