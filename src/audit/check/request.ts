import { canonical, canonicalAround } from "../../acs/canonical.js";
import { isHash, recipeEntry, sha256Hex } from "../../acs/chain.js";
import { HMAC_ALGORITHM } from "../../acs/hmac.js";
import { asObject, asString, type Json, type JsonObject } from "../../acs/json.js";
import {
  isStep,
  SESSION_START,
  SUBAGENT_START,
  SUBAGENT_STOP,
  TOOL_CALL_REQUEST,
  TOOL_CALL_RESULT,
} from "../../acs/protocol.js";
import { requestDeviations } from "../../acs/shapes/deviations.js";
import type { Flaw } from "../../acs/strict-json.js";
import { useMemos } from "../../map/component-uses.js";
import { approverType, summariseRequest } from "../../map/summary.js";
import type { CheckedRequest, Depth, Problem, Where } from "../../model/fact.js";
import { markOf } from "../../model/mark.js";
import { asLabel, label } from "../../model/text.js";
import { parseTime } from "../../model/time.js";
import { NO_EXHIBIT, requestExhibit } from "./exhibit.js";
import { asId, checkIds, requestIdOf, rpcIdOf } from "./ids.js";
import type { Keyring } from "./keyring.js";
import { requestTraits, totalsOf } from "./traits.js";

/** Far above any real entry. It bounds what a session holds for an unanswered request. */
const MAX_RECIPE_CONTENT = 8192;

export interface Setting {
  keyring: Keyring;
  depth: Depth;
  where: Where;
  flaw?: Flaw;
}

/** What the request's own record holds beside it, which can spare some work. */
interface Beside {
  /** A step with its entries needs no recipe, unless it starts the session. */
  entered?: boolean;
  decision?: Json;
  /** No answer quotes the request's digest. */
  unquoted?: boolean;
}

export function checkRequest(
  envelope: JsonObject,
  seenAt: number,
  setting: Setting,
  { entered, decision, unquoted }: Beside = {},
): CheckedRequest | Problem {
  const params = asObject(envelope.params);
  const ids = checkIds(asObject(params.metadata).session_id, requestIdOf(params.request_id));
  if ("code" in ids) return ids;

  const method = asString(envelope.method) ?? "";
  const withSignature = canonicalAround(params, "signature");
  const withParams = canonicalAround(envelope, "params");
  const signedText = withParams(withSignature());
  const requestHash = sha256Hex(
    withSignature(params.signature === undefined ? undefined : canonical(params.signature)),
  );
  const needsRecipe = !entered || !isStep(method) || method === SESSION_START;
  const recipeContent = needsRecipe ? canonical(recipeEntry(method, params, requestHash)) : undefined;
  const signature = asObject(params.signature);
  const time = parseTime(params.timestamp);
  const payload = asObject(params.payload);
  const isFull = setting.depth === "full";
  const summary = summariseRequest(method, params, setting.depth);
  const approval = asObject(method === TOOL_CALL_REQUEST ? payload.x_acs_lab_ask_answer : undefined);
  return {
    sessionId: ids.sessionId,
    requestId: ids.requestId,
    standIn: (ids.requestId !== undefined && ids.requestId !== params.request_id) || undefined,
    method: label(method),
    time: time ?? seenAt,
    undated: time === undefined || undefined,
    where: setting.where,
    mark: markOf(withParams(requestHash) + (setting.flaw ?? "")),
    signature: setting.keyring.check(params.signature, signedText, { sessionId: ids.sessionId, time }),
    flaw: setting.flaw,
    deviations: requestDeviations(envelope),
    rpcId: rpcIdOf(envelope.id),
    hmacKeyId: signature.algorithm === HMAC_ALGORITHM ? asLabel(signature.key_id) : undefined,
    signedDigest: unquoted ? "" : sha256Hex(signedText),
    requestHash,
    recipeContent: recipeContent && recipeContent.length <= MAX_RECIPE_CONTENT ? recipeContent : undefined,
    payloadBytes: Buffer.byteLength(signedText),
    summary,
    traits: isFull ? requestTraits(method, params, summary, decision) : { totals: totalsOf(method, payload) },
    exhibit: isFull ? requestExhibit(method, params) : NO_EXHIBIT,
    uses: isFull ? useMemos(method, payload, method === TOOL_CALL_RESULT ? undefined : summary.tool) : undefined,
    result: method === TOOL_CALL_RESULT ? resultOf(payload) : undefined,
    approves: asId(approval.ask_request_id),
    approver: approverType(approval.approver),
    subagent: method === SUBAGENT_START || method === SUBAGENT_STOP ? subagentOf(payload, ids.sessionId) : undefined,
    unvalidated: undefined,
  };
}

function resultOf(payload: JsonObject): CheckedRequest["result"] {
  const of = asId(payload.request_id_ref);
  return of ? { of, ran: payload.exit_status !== "blocked" } : undefined;
}

function subagentOf(payload: JsonObject, parent: string): CheckedRequest["subagent"] {
  const sessionId = asId(payload.subagent_session_id);
  const finalHead = isHash(payload.final_chain_hash) ? payload.final_chain_hash : undefined;
  return sessionId && sessionId !== parent ? { sessionId, finalHead } : undefined;
}
