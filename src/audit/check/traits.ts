import { asObject, isObject, type Json, type JsonObject } from "../../acs/json.js";
import { SESSION_END, TOOL_CALL_REQUEST } from "../../acs/protocol.js";
import { markOf, markOfValue, pairKey, shortMark } from "../../model/mark.js";
import type { RequestSummary } from "../../model/step.js";
import { asLabel } from "../../model/text.js";
import type { AnswerTraits, RequestTraits } from "../../model/traits.js";
import { asId } from "./ids.js";

// What the rules need to know of a message's content, taken while that is at hand.

const POST_COMPACT = "steps/postCompact";
const MAX_TOTAL = 1_000_000;
const MAX_COMPACTED_STEPS = 1024;
const MAX_LINEAGE = 4096;

export function requestTraits(
  method: string,
  params: JsonObject,
  summary: RequestSummary,
  decision?: Json,
): RequestTraits {
  const payload = asObject(params.payload);
  const isSettled = decision === "allow" || decision === "deny" || decision === "modify";
  const mayNeedApproval = method === TOOL_CALL_REQUEST && (!isSettled || payload.x_acs_lab_ask_answer !== undefined);
  return {
    input: mayNeedApproval ? inputMark(payload) : undefined,
    provenance: summary.provenance && marksOf(summary.provenance.map(({ provenance_id: id }) => id)),
    totals: totalsOf(method, payload),
    nonce: typeof params.nonce === "string" ? markOf(params.nonce) : undefined,
    compaction: method === POST_COMPACT ? compactionOf(payload) : undefined,
  };
}

/** Provenance is left out: an agent may give the same value a new id when it submits the call again. */
function inputMark({ tool, operation = null, raw_command: command = null, arguments: given }: JsonObject): string {
  const values = Object.entries(asObject(given)).map(([name, argument]): [string, Json] => {
    if (!isObject(argument)) return [name, argument ?? null];
    const { provenance: _, ...value } = argument;
    return [name, value];
  });
  values.sort(([a], [b]) => (a < b ? -1 : 1));
  return markOfValue([asObject(tool).name ?? null, operation, command, values]);
}

const marksOf = (ids: (string | undefined)[]): string => ids.map((id) => (id ? shortMark(id) : "")).join("");

/** Undefined unless every total is a count, since a part of the sum would look like too few. */
export function totalsOf(method: string, payload: JsonObject): number | undefined {
  const totals = method === SESSION_END ? asObject(payload.summary).decision_failures : undefined;
  if (!isObject(totals)) return undefined;
  let sum = 0;
  for (const count of Object.values(totals)) {
    if (typeof count !== "number" || !Number.isInteger(count) || count < 0) return undefined;
    sum += count;
  }
  return Math.min(sum, MAX_TOTAL);
}

function compactionOf({ entries_compacted: steps, summary }: JsonObject): RequestTraits["compaction"] {
  const { derived_from: given } = asObject(asObject(summary).provenance);
  const lineage = Array.isArray(given) ? given : [];
  if (!Array.isArray(steps) || lineage.length > MAX_LINEAGE) return undefined;
  const ids = steps.slice(0, MAX_COMPACTED_STEPS).flatMap((step) => asId(step) ?? []);
  return { steps: ids.map(pairKey), lineage: marksOf(lineage.map(asLabel)) };
}

export function answerTraits(result: JsonObject): AnswerTraits | undefined {
  if (result.decision === "modify") return isSound(result.modifications) ? undefined : { invalidModification: true };
  if (result.decision === "defer")
    return asObject(result.defer_details).timeout_decision === "allow" ? { allowsOnTimeout: true } : undefined;
  if (result.decision !== "ask") return undefined;
  const { timeout_disposition: onTimeout, intent_extension: extension, approver } = asObject(result.ask_details);
  if (onTimeout === "allow") return { allowsOnTimeout: true };
  return isObject(extension) && !namesSomeone(approver) ? { extendsUnapproved: true } : undefined;
}

const namesSomeone = (approver: Json | undefined): boolean =>
  isObject(approver) ? Boolean(approver.id) : typeof approver === "string" && approver !== "";

/** ACS does not fix the names of an extension entry's members. */
export const isUnapprovedExtension = (entry: JsonObject): boolean =>
  entry.step_type === "intent_extension" &&
  ![entry, ...Object.values(entry).filter(isObject)].some((holder) =>
    Object.entries(holder).some(([name, value]) => /approver|_by$/i.test(name) && namesSomeone(value)),
  );

/** ACS §6.3: one form or the other, and no redaction on, around or within an override's target. */
function isSound(modifications: Json | undefined): boolean {
  const { modified_content: content, redactions, parameter_overrides: overrides } = asObject(modifications);
  const edits = (redactions ?? overrides ?? null) !== null;
  if ((content ?? null) !== null) return !edits;
  if (!Array.isArray(redactions) || !isObject(overrides) || Object.keys(overrides).length === 0) return edits;
  return !redactions.some((redaction) => overlaps(asObject(redaction).path, overrides));
}

/** ACS does not say whether a pointer starts at the envelope, its `params` or its payload. */
const TO_ARGUMENT = /^(?:\/params)?(?:\/payload)?(?:\/params)?(?:\/arguments(?:\/([^/]*).*)?)?$/s;

function overlaps(path: Json | undefined, overrides: JsonObject): boolean {
  const found = typeof path === "string" ? TO_ARGUMENT.exec(path) : null;
  const name = found?.[1]?.replaceAll("~1", "/").replaceAll("~0", "~");
  return found !== null && (name === undefined || Object.hasOwn(overrides, name));
}
