import { asObject, type Json } from "../../acs/json.js";
import {
  faultName,
  HTTP_TOO_LARGE,
  type HttpAnswer,
  hold,
  isPassing,
  isSuccess,
  jsonBody,
  retry,
  sortByStatus,
  sortNoResponse,
  statusLine,
} from "../http/answers.js";
import type { Setback } from "../sink.js";

export type Verdict = { status: "delivered" } | { status: "refused"; reason: string } | Setback;

/** One verdict for each document, or one for the request. */
export type BulkResult = { status: "answered"; verdicts: Verdict[] } | { status: "too_large" } | Setback;

const DELIVERED: Verdict = { status: "delivered" };
const EXCEPTION = /^[a-z_]+_exception$/;
const BAD_DOCUMENT = new Set(["mapper_parsing_exception", "document_parsing_exception"]);
/** These come under the same names as a bad document, but it is the index that must change. */
const INDEX_AT_FAULT = /^(Limit of|The number of nested documents)/;
const ADVICE: Record<string, string> = {
  security_exception: "check the credentials, and their rights on the indices",
  cluster_block_exception: "writes are blocked: free disk space, or lift the block",
  index_create_block_exception: "new indices are blocked: free disk space, or lift the block",
  index_closed_exception: "open the index",
  index_not_found_exception: "the index is gone, and cannot be created",
  validation_exception: "the cluster may have reached its limit of shards",
};

export const errorType = (error: Json | undefined): string | undefined => faultName(asObject(error).type, EXCEPTION);

export function sortBulk(answer: HttpAnswer, documentCount: number): BulkResult {
  if (answer.kind === "error") return sortNoResponse(answer);
  if (answer.status === HTTP_TOO_LARGE) return { status: "too_large" };
  if (!isSuccess(answer.status)) return sortFailure(answer);
  const { errors, items } = jsonBody(answer);
  if (typeof errors !== "boolean" || !Array.isArray(items) || items.length !== documentCount) {
    return sortByStatus(answer, "the _bulk API");
  }
  return { status: "answered", verdicts: items.map((item) => sortItem(asObject(item).create)) };
}

/** Only an answer that blames the document sets it aside. Anything unknown holds it. */
function sortItem(item: Json | undefined): Verdict {
  const { status, error } = asObject(item);
  if (typeof status !== "number") return hold("An item in the answer of the _bulk API has no status");
  if (isSuccess(status)) return DELIVERED;
  const type = errorType(error);
  if (status === 409 && type === "version_conflict_engine_exception") return DELIVERED;
  if (status === 400 && blamesDocument(error)) {
    return { status: "refused", reason: `${statusLine(status, type)}: the document does not fit the index's mapping` };
  }
  return sortException(status, error);
}

function blamesDocument(error: Json | undefined): boolean {
  const { type, reason, caused_by: cause } = asObject(error);
  if (INDEX_AT_FAULT.test(String(asObject(cause).reason))) return false;
  return BAD_DOCUMENT.has(String(type)) || String(reason).startsWith("Document contains at least one immense term");
}

/** Sorts any answer but the one that was hoped for. */
export function sortFailure(answer: HttpAnswer): Setback {
  if (answer.kind === "error") return sortNoResponse(answer);
  const { error } = jsonBody(answer);
  if (errorType(error) === undefined) return sortByStatus(answer, "OpenSearch or Elasticsearch");
  return sortException(answer.status, error, answer.retryAfterMs);
}

function sortException(status: number, error: Json | undefined, afterMs?: number): Setback {
  const type = errorType(error);
  const line = statusLine(status, type);
  // A full disk is reported as 429, but only an operator can end it. A block with 503 is a cluster that is starting.
  const isBlocked = type?.endsWith("_block_exception") && status < 500;
  if (isPassing(status) && !isBlocked) return retry(line, afterMs);
  return hold(`${line}: ${ADVICE[type ?? ""] ?? "the cluster's log says more"}`);
}
