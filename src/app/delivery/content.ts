import { asObject, type JsonObject } from "../../acs/json.js";
import { isStep } from "../../acs/protocol.js";
import { receiptOf } from "../../audit/receipt.js";
import { decode } from "../../decode/decode.js";
import type { Message } from "../../decode/message.js";
import { splitFrame } from "../../evidence/frame.js";
import { framesAt, type RecordPlace } from "../../ledger/content.js";
import type { Database, Sql } from "../../ledger/database.js";
import { type ContentRule, exportedContent } from "../../map/content.js";
import type { Content, Event, StepEvent } from "../../model/event.js";
import { isSessionEvent } from "../../model/event.js";

type Step = Pick<StepEvent, "sessionId" | "requestId" | "method" | "source" | "answer">;

/** A step whose content is looked for, and what has been found. */
interface Search {
  step: Step;
  responses?: JsonObject[];
  content: Content;
}

/** Copies of the events with their content. The originals are shared with other sinks, and stay as they are. */
export async function withContent(database: Database, events: Event[], rule: ContentRule): Promise<Event[]> {
  const searches = events.map(searchFor);
  const open = searches.filter((search): search is Search => search?.content === NOT_IN_LEDGER);
  if (open.length > 0) await database.snapshot((sql) => find(sql, open, rule));
  return events.map((event, index) => {
    const content = searches[index]?.content;
    const isEmpty = !content || ("json" in content && content.json === "{}");
    return isEmpty || !isSessionEvent(event) ? event : { ...event, view: { ...event.view, content } };
  });
}

/** For a reader, who cannot wait for an answer as a sink does: a step with none is given as it was sent. */
export async function contentOfStep(sql: Sql, step: Step, rule: ContentRule): Promise<Content> {
  const search: Search = { step, content: NOT_IN_LEDGER };
  await find(sql, [search], rule);
  return search.content;
}

const NOT_IN_LEDGER: Content = { withheld: "not_in_ledger" };
const AMBIGUOUS: Content = { withheld: "ambiguous" };

function searchFor(event: Event): Search | undefined {
  const step = event.kind === "closed" ? event.start : event;
  if (step?.kind !== "step" && step?.kind !== "answer") return undefined;
  if (!step.request || step.reportedIn || step.outcome === "rejected" || !isStep(step.method ?? "")) return undefined;
  // An answer that is still to come may redact it. That answer's event then carries the content.
  if (!step.answer) return { step, content: { withheld: "answer_unknown" } };
  return { step, content: step.answer.ambiguous ? AMBIGUOUS : NOT_IN_LEDGER };
}

async function find(sql: Sql, searches: Search[], rule: ContentRule): Promise<void> {
  // Answers first: they are small, so only one request at a time is in memory.
  const answeredApart = searches.filter(({ step }) => step.source?.requestRecord !== undefined);
  for await (const [search, { messages, flaw }] of records(sql, answeredApart, "record")) {
    search.responses = flaw === "duplicate_key" ? [] : responsesIn(messages, search.step);
  }
  for await (const [search, { messages, flaw }] of records(sql, searches, "requestRecord")) {
    const [found, second] = messages.filter((message) => isRequestOf(message, search.step));
    const request = found && requestIn(found);
    if (!request) continue;
    const apart = search.step.source?.requestRecord !== undefined;
    const responses = (apart ? search.responses : responsesIn([found], search.step)) ?? [];
    const [response, rival] = responses.length > 1 ? responses.filter(({ id }) => id === request.id) : responses;
    if (second || rival || flaw === "duplicate_key") search.content = AMBIGUOUS;
    else if (!search.step.answer) search.content = contentOf(request, response ?? {}, rule);
    else if (response && isAnswerOf(response, search.step)) search.content = contentOf(request, response, rule);
  }
}

function contentOf(request: JsonObject, response: JsonObject, rule: ContentRule): Content {
  try {
    return exportedContent(request, response, rule);
  } catch {
    // One record must not stall the sink.
    return { withheld: "redaction_failed" };
  }
}

async function* records(sql: Sql, searches: Search[], which: "record" | "requestRecord") {
  const places = searches.flatMap((search): (RecordPlace & { search: Search })[] => {
    const { sessionId, source } = search.step;
    return source ? [{ search, sessionId, record: source[which] ?? source.record }] : [];
  });
  if (places.length === 0) return;
  let last: { frame: Buffer; decoded: ReturnType<typeof decode> } | undefined;
  for await (const [{ search }, frame] of framesAt(sql, places)) {
    if (frame !== last?.frame) {
      const receipt = receiptOf(splitFrame(frame));
      if (!receipt) continue;
      last = { frame, decoded: decode(receipt.raw) };
    }
    yield [search, last.decoded] as const;
  }
}

export function requestIn(message: Message): JsonObject | undefined {
  if (message.kind === "exchange") return message.request;
  return message.kind === "request" || message.kind === "logged_request" ? message.envelope : undefined;
}

function isRequestOf(message: Message, { sessionId, requestId, method }: Step): boolean {
  const request = requestIn(message);
  const params = asObject(request?.params);
  const sameIds = asObject(params.metadata).session_id === sessionId && (params.request_id ?? undefined) === requestId;
  return request?.method === method && sameIds;
}

const responsesIn = (messages: Message[], step: Step): JsonObject[] =>
  messages.flatMap((message) => {
    if (message.kind === "response" || message.kind === "logged_response")
      return message.envelope ? [message.envelope] : [];
    const isOurs = message.kind === "exchange" && message.response !== undefined && isRequestOf(message, step);
    return isOurs ? [asObject(message.response)] : [];
  });

/** Another answer would have other redactions. */
function isAnswerOf({ result, error }: JsonObject, { answer, requestId }: Step): boolean {
  if (answer?.errorCode !== undefined) return error !== undefined;
  const { decision, request_id: named = requestId } = asObject(result);
  return decision !== undefined && decision === answer?.decision?.decision && named === requestId;
}
