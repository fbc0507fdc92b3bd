import { canonical, canonicalAround } from "../../acs/canonical.js";
import { isHash } from "../../acs/chain.js";
import { HMAC_ALGORITHM } from "../../acs/hmac.js";
import { asObject, asString, isObject, type Json, type JsonObject } from "../../acs/json.js";
import { isPostQuantum } from "../../acs/post-quantum.js";
import { HELLO, isStep, PING } from "../../acs/protocol.js";
import { responseDeviations } from "../../acs/shapes/deviations.js";
import { summariseDecision, summariseTerms } from "../../map/summary.js";
import type { Answer } from "../../model/event.js";
import type { CheckedAnswer, CheckedRequest, Defect } from "../../model/fact.js";
import { markOf } from "../../model/mark.js";
import { asLabel } from "../../model/text.js";
import { answerExhibit, NO_EXHIBIT } from "./exhibit.js";
import { requestIdOf, rpcIdOf } from "./ids.js";
import type { Setting } from "./request.js";
import { answerTraits } from "./traits.js";

/** JSON-RPC has no code 0, so it stands for an error whose code is missing or no 32-bit integer. */
const NO_ERROR_CODE = 0;

/** Undefined if the envelope holds neither a result nor an error. `asked` is the request's envelope, if at hand. */
export function checkAnswer(
  envelope: JsonObject,
  request: CheckedRequest,
  setting: Setting,
  asked?: JsonObject,
): CheckedAnswer | undefined {
  // With both, the result counts: an added error must not make a decision look refused.
  const member = isObject(envelope.result) ? "result" : "error";
  const body = envelope[member];
  if (!isObject(body)) return undefined;

  const signedText = canonicalAround(envelope, member)(canonicalAround(body, "signature")());
  const { signature } = body;
  const time = request.undated ? undefined : request.time;
  const context = { sessionId: request.sessionId, time, fromGuardian: request.method !== PING };
  const defects = bindingDefects(envelope, member, body, request);
  const head = member === "result" && isStep(request.method) ? body.chain_hash : undefined;
  return {
    where: setting.where,
    mark: markOf(`${signedText}${signature === undefined ? "" : canonical(signature)}${setting.flaw ?? ""}`),
    signature: setting.keyring.check(signature, signedText, context),
    flaw: setting.flaw,
    deviations: responseDeviations(envelope, request.method),
    summary: member === "error" ? { errorCode: errorCodeOf(body) } : summariseResult(body, request, setting, asked),
    traits: member === "result" ? answerTraits(body) : undefined,
    exhibit: setting.depth === "full" ? answerExhibit(request.method, body) : NO_EXHIBIT,
    head: isHash(head) ? head : undefined,
    defects,
  };
}

const errorCodeOf = ({ code }: JsonObject) => (typeof code === "number" && (code | 0) === code ? code : NO_ERROR_CODE);

function summariseResult(
  result: JsonObject,
  request: CheckedRequest,
  { flaw, depth }: Setting,
  asked?: JsonObject,
): Answer {
  if (request.method === HELLO) return { terms: summariseTerms(result) };
  if (!isStep(request.method)) return {};
  if (flaw === "duplicate_key" || request.flaw === "duplicate_key") return { ambiguous: true };
  return { decision: summariseDecision(result, asked, request.summary, depth) };
}

/** The digest by which an answer names the request that it is for. */
export const quotedDigest = ({ result, error }: JsonObject): Json | undefined =>
  (isObject(result) ? result : asObject(asObject(error).data)).x_acs_lab_request_sha256;

function bindingDefects(envelope: JsonObject, member: string, body: JsonObject, request: CheckedRequest): Defect[] {
  const mismatch = (what: string): Defect[] => [{ code: "binding_mismatch", detail: `Its ${what} differs.` }];
  const unaddressed = member === "error" && (envelope.id ?? null) === null;
  if (!unaddressed && rpcIdOf(envelope.id) !== request.rpcId) return mismatch("JSON-RPC id");
  if (
    typeof body.request_id === "string" &&
    request.requestId !== undefined &&
    requestIdOf(body.request_id) !== request.requestId
  ) {
    return mismatch("request_id");
  }
  const digest = quotedDigest(envelope);
  if (digest !== undefined && digest !== request.signedDigest) return mismatch("x_acs_lab_request_sha256");
  const { algorithm, key_id: keyId } = asObject(body.signature);
  if (algorithm === HMAC_ALGORITHM && request.hmacKeyId !== undefined && asLabel(keyId) !== request.hmacKeyId) {
    return mismatch("key_id");
  }
  // One public key serves every session, so only the digest keeps an answer from being relayed to another.
  return digest === undefined && isPostQuantum(asString(algorithm) ?? "") ? [{ code: "answer_unbound" }] : [];
}
