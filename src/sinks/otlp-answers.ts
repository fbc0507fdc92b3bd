import type { SendResult } from "./sink.js";

/** What came of one export request. */
export type OtlpAnswer =
  | { kind: "accepted"; rejectedSpans: number; message: string }
  | { kind: "grpc"; code: number; message: string; retryAfterMs?: number }
  /** `isOtlp`: the body has one of OTLP's content types, so a receiver wrote it and not a proxy or a web server. */
  | { kind: "http"; status: number; message: string; isOtlp: boolean; retryAfterMs?: number }
  /** No answer. `code` is Node's error code. */
  | { kind: "error"; code?: string; message: string };

/** CANCELLED, DEADLINE_EXCEEDED, ABORTED, OUT_OF_RANGE, UNAVAILABLE and DATA_LOSS. */
const GRPC_RETRYABLE = new Set([1, 4, 10, 11, 14, 15]);
const GRPC_INVALID_ARGUMENT = 3;
const GRPC_RESOURCE_EXHAUSTED = 8;
const HTTP_RETRYABLE = new Set([429, 502, 503, 504]);
const HTTP_BAD_REQUEST = 400;
const HTTP_TOO_LARGE = 413;
const NETWORK_FAULT = /^(ECONN\w+|EPIPE|ETIMEDOUT|EAI_AGAIN|ENOTFOUND|E(NET|HOST)(UNREACH|DOWN)|ABORT_ERR)$/;
/** gRPC reports a failed TLS handshake as UNAVAILABLE, but waiting does not mend it. */
const TLS_FAULT = /certificate|SSL routines/i;
const TOO_LARGE = /larger than|too large/i;

/**
 * Sorts an answer by the OTLP rules. Where they say "do not retry" and the spans are not at fault, the data is held:
 * only an answer that blames the request may set spans aside.
 */
export function sortAnswer(answer: OtlpAnswer, spanCount: number): SendResult {
  switch (answer.kind) {
    case "accepted": {
      const count = Math.min(answer.rejectedSpans, spanCount);
      if (!(count > 0)) return { status: "delivered" };
      return { status: "delivered", refused: { count, reason: answer.message || "The receiver gave no reason" } };
    }
    case "grpc": {
      const { code, message, retryAfterMs: afterMs } = answer;
      const reason = `gRPC ${message}`;
      if (code === GRPC_INVALID_ARGUMENT) return { status: "refused", reason };
      if (code === GRPC_RESOURCE_EXHAUSTED) {
        if (afterMs !== undefined) return { status: "retry", reason, afterMs };
        return { status: TOO_LARGE.test(message) ? "refused" : "hold", reason };
      }
      const isPassing = GRPC_RETRYABLE.has(code) && !TLS_FAULT.test(message);
      return isPassing ? { status: "retry", reason, afterMs } : { status: "hold", reason };
    }
    case "http": {
      const { status, message, isOtlp, retryAfterMs: afterMs } = answer;
      const reason = `HTTP ${status} ${message}`.trim();
      if (HTTP_RETRYABLE.has(status)) return { status: "retry", reason, afterMs };
      const blamesRequest = status === HTTP_TOO_LARGE || (status === HTTP_BAD_REQUEST && isOtlp);
      return { status: blamesRequest ? "refused" : "hold", reason };
    }
    case "error":
      return { status: NETWORK_FAULT.test(answer.code ?? "") ? "retry" : "hold", reason: answer.message };
  }
}

/** `Retry-After` is a number of seconds or a date. */
export function retryAfterMs(header: string | undefined, now: number): number | undefined {
  if (header === undefined) return undefined;
  const wait = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now;
  return Number.isFinite(wait) ? Math.max(wait, 0) : undefined;
}
