import { isObject, type JsonObject } from "../json.js";
import { HELLO, PING } from "../protocol.js";
import { agbomChanged, agbomSnapshot } from "./agbom.js";
import { decisionResult } from "./decision.js";
import { dateTime, hash, methodName, stringOfLength, uuid, version } from "./formats.js";
import { clientHello, serverHello } from "./handshake.js";
import { HOOK_PAYLOADS } from "./hooks.js";
import { provenanceSummary, signature, user } from "./parts.js";
import {
  addNotes,
  anyObject,
  exactlyOneOf,
  type Notes,
  object,
  oneOf,
  type Shape,
  satisfying,
  string,
} from "./shape.js";

const PAYLOADS = new Map<string, Shape>([
  ...Object.entries(HOOK_PAYLOADS).map(([hook, shape]) => [`steps/${hook}`, shape] as const),
  ["agbom/snapshot", agbomSnapshot],
  ["agbom/changed", agbomChanged],
  [PING, object({ optional: { echo: stringOfLength(0, 256) } })],
  [HELLO, clientHello],
]);

/** Wrapped and reserved methods have no payload to check. */
function payloadFitsMethod({ method, params }: JsonObject): Notes {
  if (typeof method !== "string") return undefined;
  const shape = PAYLOADS.get(method);
  if (shape === undefined) return method.startsWith("steps/") ? [".method: not a hook that ACS defines"] : undefined;
  if (!isObject(params) || !isObject(params.payload)) return undefined;
  return addNotes(undefined, ".params.payload", shape(params.payload));
}

const jsonrpc = oneOf("2.0");
const rpcId = satisfying("a string or a number", (id) => typeof id === "string" || typeof id === "number");
const orNull =
  (shape: Shape): Shape =>
  (value) =>
    value === null ? undefined : shape(value);

const metadata = object({
  required: { agent_id: string, session_id: uuid },
  optional: {
    agent_name: string,
    turn_id: string,
    parent_turn_id: string,
    session_state: object({ optional: { chain_hash: string } }),
    environment: oneOf("development", "staging", "production"),
    platform: string,
    platform_version: string,
    user_context: user,
  },
});

const params = object({
  required: { acs_version: version, request_id: uuid, timestamp: dateTime, metadata, payload: anyObject },
  optional: { nonce: stringOfLength(16, 64), tenant_id: string, signature },
});

export const request = object({
  required: { jsonrpc, id: rpcId, method: methodName, params },
  closed: true,
  rule: payloadFitsMethod,
});

const error = object({ required: { code: satisfying("an integer", Number.isInteger), message: string } });
const resultOrError = exactlyOneOf("result", "error");

const responseWith = (result: Shape) =>
  object({
    required: { jsonrpc, id: orNull(rpcId) },
    optional: { result, error },
    closed: true,
    rule: (value) =>
      resultOrError(value) ??
      (value.id === null && value.error === undefined ? [".id: null only with an error"] : undefined),
  });

export const helloResponse = responseWith(serverHello);
export const decisionResponse = responseWith(decisionResult);

export const contextEntry = object({
  required: { entry_id: string, step_id: string, step_type: string, entry_hash: hash },
  optional: {
    previous_hash: orNull(hash),
    request_hash: hash,
    timestamp: dateTime,
    provenance_summary: provenanceSummary,
  },
});
