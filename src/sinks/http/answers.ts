import { type IncomingHttpHeaders, STATUS_CODES } from "node:http";
import { asObject, type JsonObject } from "../../acs/json.js";
import type { Setback } from "../sink.js";

// A reason is built from statuses, codes and our own words. A backend's text can quote an event or a token.

export interface HttpResponse {
  kind: "http";
  status: number;
  headers: IncomingHttpHeaders;
  /** Empty if it was longer than the client reads. */
  body: Buffer;
  isCut?: boolean;
  retryAfterMs?: number;
}

/** No response. `code` is Node's error code. */
export interface NoResponse {
  kind: "error";
  code?: string;
  message: string;
}

export type HttpAnswer = HttpResponse | NoResponse;

export const HTTP_TOO_LARGE = 413;
export const TOO_LARGE_REASON = "HTTP 413: the request is too large";
const NETWORK_FAULT = /^(ECONN\w+|EPIPE|ETIMEDOUT|EAI_AGAIN|ENOTFOUND|E(NET|HOST)(UNREACH|DOWN)|ABORT_ERR)$/;
const MAX_RETRY_AFTER_MS = 15 * 60_000;

export const retry = (reason: string, afterMs?: number): Setback => ({ status: "retry", reason, afterMs });
export const hold = (reason: string): Setback => ({ status: "hold", reason });

export const isSuccess = (status: number): boolean => status >= 200 && status < 300;
export const isPassing = (status: number): boolean => status === 408 || status === 429 || status >= 500;

/** Such as "HTTP 403 Forbidden", or "HTTP 403 security_exception" with the backend's own name for the fault. */
export const statusLine = (status: number, name = STATUS_CODES[status]): string =>
  `HTTP ${status} ${name ?? ""}`.trim();

/** A backend's name for a fault, if it looks like one of a fixed list, and so is neither content nor a key. */
export const faultName = (value: unknown, shape: RegExp): string | undefined =>
  typeof value === "string" && value.length <= 64 && shape.test(value) ? value : undefined;

/** Empty unless the body is a JSON object. */
export function jsonBody({ body }: HttpResponse): JsonObject {
  try {
    return asObject(JSON.parse(body.toString()));
  } catch {
    return {};
  }
}

export const sortNoResponse = ({ code = "", message }: NoResponse): Setback =>
  NETWORK_FAULT.test(code) ? retry(message) : hold(message);

/** Sorts a response that `backend` did not write, or that its own rules do not cover. It is never a delivery. */
export function sortByStatus({ status, retryAfterMs }: HttpResponse, backend: string): Setback {
  const line = statusLine(status);
  if (isPassing(status)) return retry(line, retryAfterMs);
  if (status >= 300 && status < 400)
    return hold(`${line}: redirects are not followed, so set url to the final address`);
  if (status === 401 || status === 403) return hold(`${line}: check the credentials and their rights`);
  return hold(`${line}, which is not an answer of ${backend}: check url, and any proxy on the way`);
}

/** `Retry-After` is a number of seconds or a date. It is capped, so that a wrong one cannot silence a sink for days. */
export function retryAfterMs(header: string | undefined, now: number): number | undefined {
  if (header === undefined) return undefined;
  const wait = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now;
  return Number.isNaN(wait) ? undefined : Math.min(Math.max(wait, 0), MAX_RETRY_AFTER_MS);
}

const TLS_ADVICE: [code: RegExp, advice: string][] = [
  [/ALTNAME/, "the server's certificate is for another name"],
  [/ALERT.*(CERTIFICATE|UNKNOWN_CA)/, "the server wants a client certificate that it trusts"],
  [/SELF_SIGNED|UNABLE_TO_(VERIFY|GET)/, "the server's certificate is not from a trusted authority: set the CA file"],
  [/^EPROTO$|WRONG_VERSION/, "check that this port speaks TLS, and whether it wants a client certificate"],
];

/** Node's own words for a failed request, which hold the address at most. */
export function noResponse(error: NodeJS.ErrnoException, origin: string): NoResponse {
  const { code = "an error" } = error;
  if (code === "ABORT_ERR") return { kind: "error", code, message: "No answer within the timeout" };
  const advice = TLS_ADVICE.find(([pattern]) => pattern.test(code))?.[1];
  return { kind: "error", code, message: `No answer from ${origin}: ${code}${advice ? ` (${advice})` : ""}` };
}
