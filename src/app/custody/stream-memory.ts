import type { CheckedRequest } from "../../model/fact.js";
import type { Mentions } from "./mentions.js";

const SESSION_IDS = /"sessionId":("(?:[^"\\]|\\.)*")/g;
const PART = /^(part:.*):(\d+)$/;

/** The entries of one stream's memory that hold something of these sessions, each with its value once that is gone. */
export function scrubMemory(entries: Iterable<[string, string | undefined]>, erased: Mentions): Map<string, string> {
  const scrubbed = new Map<string, string>();
  const parts: [line: string, key: string, value: string][] = [];
  for (const [key, value] of entries) {
    if (value === undefined) continue;
    const line = PART.exec(key)?.[1];
    if (line !== undefined) parts.push([line, key, value]);
    else if ([...value.matchAll(SESSION_IDS)].some(([, id = ""]) => erased.has(JSON.parse(id)))) {
      const bare = JSON.stringify(JSON.parse(value, (name, one) => (name === "request" ? stripped(one, erased) : one)));
      if (bare !== value) scrubbed.set(key, bare);
    }
  }

  const owners = new Map<string, string | undefined>();
  for (const [line, , value] of parts)
    owners.set(line, owners.get(line) ?? erased.in({ bytes: Buffer.from(value, "base64") }));
  for (const [line, key, value] of parts) {
    const id = owners.get(line);
    // The id stays, so that the rest of the line is known for what it is when it comes.
    const bare = id && JSON.stringify(Buffer.from(`"session_id":${JSON.stringify(id)}`).toString("base64"));
    if (bare && bare !== value) scrubbed.set(key, bare);
  }
  return scrubbed;
}

/** A waiting request keeps its ids. Without them its answer would be quarantined, or taken for another's. */
function stripped(request: CheckedRequest, erased: Mentions): Partial<CheckedRequest> {
  if (!erased.has(request.sessionId)) return request;
  const { sessionId, requestId, method, time, rpcId, where, mark, signature, exhibit } = request;
  const blank = { deviations: [], summary: { details: {} }, traits: {}, signedDigest: "", requestHash: "" };
  return { sessionId, requestId, method, time, rpcId, where, mark, signature, exhibit, ...blank };
}
