import { LRUCache } from "lru-cache";
import type { JsonObject } from "../acs/json.js";
import type { CheckedRequest } from "../model/fact.js";

// A Guardian's reasoning may quote the request, and the quotation can be removed only while the request is at hand.
// So a request whose answer is on a later record is kept until then: in memory alone, since it is content.

const MAX_BYTES = 24 * 1024 * 1024;

/** By the request's mark, which is a digest of it, so all streams can share one bound. */
const envelopes = new LRUCache<string, JsonObject>({ maxSize: MAX_BYTES });

export function keepEnvelope({ mark, payloadBytes }: CheckedRequest, envelope: JsonObject): void {
  envelopes.set(mark, envelope, { size: payloadBytes });
}

export function takeEnvelope({ mark }: CheckedRequest): JsonObject | undefined {
  const envelope = envelopes.peek(mark);
  envelopes.delete(mark);
  return envelope;
}
