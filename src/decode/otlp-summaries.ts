import { asArray, type JsonObject } from "../acs/json.js";
import { summariseDecision, summariseFailure } from "../map/summary.js";
import { byMethod, otelTable } from "../map/tables.js";
import { asInteger, asList, asName, asProse, asToken, nonEmpty, READ_AS, textLength } from "../map/values.js";
import type { DecisionSummary, Failure, Provenance, RequestSummary } from "../model/step.js";
import type { AttributeValues } from "./otlp-values.js";

// The mapping tables read backwards. Only attributes that they name are taken, through the gates that payloads pass.

const MAX_SOURCE_ID_LENGTH = 1024;

const READERS = byMethod(otelTable.methods, (row) =>
  Object.entries(row.attributes)
    .filter(([, { constant }]) => constant === undefined)
    .map(([name, { type, held }]) => ({ name, held, read: type === "count" ? asCount : READ_AS[type] })),
);

function asCount(value: unknown): number | undefined {
  const count = asInteger(value);
  return count !== undefined && count >= 0 ? count : undefined;
}

export function requestOf(method: string | undefined, attributes: AttributeValues): RequestSummary {
  const request: RequestSummary = {
    agentId: asName(attributes.get("acs.agent.id")),
    turnId: asName(attributes.get("acs.turn.id")),
    details: {},
  };
  for (const { name, held, read } of READERS.get(method) ?? []) {
    if (held !== undefined) {
      request[held] = asName(attributes.get(name));
      continue;
    }
    const value = read(attributes.get(name));
    if (value !== undefined) request.details[name] = value;
  }
  const origins = asArray(attributes.get("acs.provenance.origin"));
  const sources = asArray(attributes.get("acs.provenance.source_id"));
  const provenanceAt = (index: unknown): Provenance => ({
    origin: asToken(origins[index as number]),
    source_id: asProse(sources[index as number], MAX_SOURCE_ID_LENGTH),
  });
  request.provenance = nonEmpty(asList([...origins.keys()], provenanceAt, ({ source_id }) => textLength(source_id)));
  request.provenanceOmitted = origins.length - (request.provenance?.length ?? 0) || undefined;
  return request;
}

export function decisionOf(attributes: AttributeValues): DecisionSummary | undefined {
  const versions = asArray(attributes.get("acs.policy.versions"));
  const rules = asArray(attributes.get("acs.policy.rule_ids"));
  const decision = summariseDecision({
    decision: attributes.get("acs.decision"),
    reasoning: attributes.get("acs.reasoning"),
    reason_codes: attributes.get("acs.reason_codes"),
    cited_provenance_ids: attributes.get("acs.cited_provenance_ids"),
    chain_hash: attributes.get("acs.chain_hash"),
    policy_references: asArray(attributes.get("acs.policy.ids")).map((policy_id, index) => ({
      policy_id,
      policy_version: versions[index],
      rule_id: rules[index],
    })),
    metadata: {
      evaluator: attributes.get("acs.evaluator"),
      evaluator_version: attributes.get("acs.evaluator_version"),
      model_id: attributes.get("acs.model_id"),
      confidence: attributes.get("acs.confidence"),
    },
  });
  // A span does not carry an ask's terms, and ACS's defaults would be a guess.
  return decision && { ...decision, ask: undefined };
}

export function failureOf(attributes: AttributeValues): Failure {
  const failure: JsonObject = {};
  for (const [name, { from = name }] of Object.entries(otelTable.failure.attributes)) {
    failure[from] = attributes.get(name);
  }
  return summariseFailure(failure);
}
