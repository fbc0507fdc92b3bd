import type { SessionEvent } from "../model/event.js";
import type { DecisionSummary, Detail, Failure, RequestSummary } from "../model/step.js";
import { compilePath } from "./paths.js";
import type { SpanAttributes, SpanEvent } from "./span.js";
import { byMethod, otelTable, type SpanEventRow } from "./tables.js";

const ATTRIBUTES = byMethod(otelTable.methods, (row) =>
  Object.entries(row.attributes).map(([name, { held, constant }]) => ({ name, held, constant })),
);

/** Adds what the table names for the method, and the payload's provenance. */
export function addRequestAttributes(attributes: SpanAttributes, method: string | undefined, request: RequestSummary) {
  for (const { name, held, constant } of ATTRIBUTES.get(method) ?? []) {
    const value = constant ?? (held === undefined ? request.details[name] : request[held]);
    if (value !== undefined) attributes[name] = value;
  }
  const { provenance, provenanceOmitted } = request;
  if (provenance === undefined) return;
  attributes["acs.provenance.origin"] = provenance.map(({ origin }) => origin ?? "");
  if (provenance.some(({ source_id }) => source_id !== undefined)) {
    attributes["acs.provenance.source_id"] = provenance.map(({ source_id }) => source_id ?? "");
  }
  if (provenanceOmitted !== undefined) attributes["acs_trail.provenance_omitted"] = provenanceOmitted;
}

/** Adds where the event came from, its place in the ledger, and any content that the sink asked for. */
export function addSourceAttributes(attributes: SpanAttributes, event: SessionEvent): void {
  const { view } = event;
  const source = (event.kind === "closed" ? event.start?.source : undefined) ?? event.source;
  for (const [name, value] of Object.entries(view?.content ?? {})) {
    if (value !== undefined) attributes[`acs_trail.content.${name}`] = value;
  }
  if (source === undefined) return;
  if (source.host !== undefined) attributes["host.name"] = source.host;
  for (const [name, value] of Object.entries(source.labels ?? {})) attributes[`acs_trail.label.${name}`] = value;
  if (view?.withoutLedger) return;
  attributes["acs_trail.ledger.record"] = source.record;
  if (source.requestRecord !== undefined) attributes["acs_trail.ledger.request_record"] = source.requestRecord;
}

function spanEventOf<Summary>(row: SpanEventRow): (summary: Summary, time: number) => SpanEvent {
  const readers = Object.entries(row.attributes).map(([name, { from = "" }]) => ({ name, read: compilePath(from) }));
  return (summary, time) => {
    const attributes: SpanAttributes = {};
    for (const { name, read } of readers) {
      const value = read(summary);
      // Gaps are padded, so that the three policy lists stay in step.
      if (Array.isArray(value)) attributes[name] = value.map((item) => item ?? "");
      else if (value !== undefined) attributes[name] = value as Detail;
    }
    return { name: row.event, time, attributes };
  };
}

export const decisionSpanEvent = spanEventOf<DecisionSummary>(otelTable.decision);
export const failureSpanEvent = spanEventOf<Failure>(otelTable.failure);
