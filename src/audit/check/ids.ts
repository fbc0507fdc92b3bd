import { canonical } from "../../acs/canonical.js";
import type { Json } from "../../acs/json.js";
import type { Problem } from "../../model/fact.js";
import { markOf } from "../../model/mark.js";
import { isStorableId, MAX_ID_LENGTH } from "../../model/text.js";

export const asId = (value: Json | undefined): string | undefined =>
  typeof value === "string" && isStorableId(value) ? value : undefined;

/** The ids that a message is filed under. Only the session's is essential. */
export function checkIds(sessionId: unknown, requestId: unknown): { sessionId: string; requestId?: string } | Problem {
  if (typeof sessionId !== "string" || sessionId === "") {
    return { code: "no_session", reason: "The message names no session_id, so it belongs to no session." };
  }
  const request = typeof requestId === "string" && requestId !== "" ? requestId : undefined;
  if (!isStorableId(sessionId)) return unusable("session_id");
  if (request !== undefined && !isStorableId(request)) return UNUSABLE_REQUEST_ID;
  return { sessionId, requestId: request };
}

const unusable = (name: string): Problem => ({
  code: "unusable_id",
  reason: `The ${name} has a NUL, a lone surrogate or more than ${MAX_ID_LENGTH} characters.`,
});

export const UNUSABLE_REQUEST_ID = unusable("request_id");

/** A step whose id cannot be stored still has its place in the chain, under a digest of the id. */
export function requestIdOf(id: Json | undefined): string | undefined {
  if (typeof id !== "string" || id === "") return undefined;
  return isStorableId(id) ? id : `unusable:${markOf(JSON.stringify(id))}`;
}

export function rpcIdOf(id: Json | undefined): string {
  const text = canonical(id ?? null);
  return text.length > 64 ? markOf(text) : text;
}
