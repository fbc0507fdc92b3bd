import { asArray, asObject, isObject, type Json, type JsonObject } from "../../acs/json.js";
import { HELLO, SESSION_END, TOOL_CALL_REQUEST, TOOL_CALL_RESULT } from "../../acs/protocol.js";
import { AGBOM_CHANGED, AGBOM_SNAPSHOT, declaredIn } from "../../map/component-uses.js";
import { type Exhibit, SIGN } from "../../model/conformance.js";
import { ALGORITHMS, METHODS, PROFILES } from "../name-sets.js";

type Payload = JsonObject;
const optional = (value: Json | undefined) => (value === undefined ? [] : [value]);
const content = ({ content }: Payload) => asArray(content);
const retrieval = ({ query, results }: Payload) => [...optional(query), ...asArray(results)];

/** The hooks that carry content, and where: acs-provenance wants a provenance object on each of these values. */
const DATA_FIELDS = new Map<string, (payload: Payload) => (Json | undefined)[]>([
  ["steps/userMessage", content],
  ["steps/agentResponse", content],
  ["steps/knowledgeRetrieval", retrieval],
  ["steps/memoryContextRetrieval", retrieval],
  ["steps/memoryStore", ({ content }) => optional(content)],
  [TOOL_CALL_REQUEST, (payload) => Object.values(asObject(payload.arguments))],
  [TOOL_CALL_RESULT, ({ outputs }) => asArray(outputs)],
  ["steps/postCompact", ({ summary }) => optional(summary)],
]);

export const carriesContent = (method: string): boolean => DATA_FIELDS.has(method);

const ON_DATA = { member: "provenance", present: SIGN.provenance, lacking: SIGN.provenance_lacking };
const ON_COMPONENTS = {
  member: "registration_provenance",
  present: SIGN.registered,
  lacking: SIGN.registration_lacking,
};

function provenanceSigns(fields: (Json | undefined)[], { member, present, lacking }: typeof ON_DATA): number {
  let signs = 0;
  for (const field of fields) {
    const provenance = asObject(field)[member];
    const isWhole = isObject(provenance) && provenance.provenance_id && provenance.origin;
    signs |= isWhole ? present : lacking;
  }
  return signs;
}

export const NO_EXHIBIT: Exhibit = { signs: 0, algorithms: 0 };

const algorithmOf = ({ signature }: JsonObject) => ALGORITHMS.bit(asObject(signature).algorithm);

export function requestExhibit(method: string, params: JsonObject): Exhibit {
  const payload = asObject(params.payload);
  const algorithms = algorithmOf(params);
  const fields = DATA_FIELDS.get(method);
  if (fields) return { signs: provenanceSigns(fields(payload), ON_DATA), algorithms };
  if (method === AGBOM_SNAPSHOT || method === AGBOM_CHANGED)
    return { signs: provenanceSigns(declaredIn(payload), ON_COMPONENTS), algorithms };
  if (method !== HELLO)
    return { signs: method === SESSION_END && payload.reason === "completed" ? SIGN.completed : 0, algorithms };
  return {
    signs: payload.provenance_producer === "deterministic" ? SIGN.producer_deterministic : 0,
    algorithms,
    methods: METHODS.pack(payload.methods_implemented),
    profiles: PROFILES.pack(payload.profiles_supported),
  };
}

/** `body` is an answer's result or error. */
export function answerExhibit(method: string, body: JsonObject): Exhibit {
  const algorithms = algorithmOf(body);
  if (method !== HELLO) return { signs: 0, algorithms };
  const offers = body.signature_algorithms_supported;
  const offered = asArray(offers).includes("ML-DSA-65") ? SIGN.ml_dsa_offered : SIGN.ml_dsa_not_offered;
  return { signs: Array.isArray(offers) ? offered : 0, algorithms, profiles: PROFILES.pack(body.profiles_accepted) };
}

/** An entry that extends an intent has no request to hash. */
export const lacksRequestHash = (entries: JsonObject[]): boolean =>
  entries.some((entry) => entry.request_hash === undefined && entry.step_type !== "intent_extension");
