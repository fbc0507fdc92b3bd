import { HTTP_TOO_LARGE, type NoResponse, sortNoResponse, statusLine } from "./http/answers.js";
import type { SendResult } from "./sink.js";

/** What came of one export request. */
export type OtlpAnswer =
  | { kind: "accepted"; rejectedSpans: number }
  /** `message` is only searched: a receiver's text can quote a span or a token. */
  | { kind: "grpc"; code: number; message: string; retryAfterMs?: number }
  /** `isOtlp`: the body has one of OTLP's content types, so a receiver wrote it and not a proxy or a web server. */
  | { kind: "http"; status: number; isOtlp: boolean; retryAfterMs?: number }
  | NoResponse;

const GRPC_NAMES = `OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
  RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS
  UNAUTHENTICATED`.split(/\s+/);
/** CANCELLED, DEADLINE_EXCEEDED, ABORTED, OUT_OF_RANGE, UNAVAILABLE and DATA_LOSS. */
const GRPC_RETRYABLE = new Set([1, 4, 10, 11, 14, 15]);
const GRPC_INVALID_ARGUMENT = 3;
const GRPC_RESOURCE_EXHAUSTED = 8;
const HTTP_RETRYABLE = new Set([429, 502, 503, 504]);
const HTTP_BAD_REQUEST = 400;
/** gRPC reports a failed TLS handshake as UNAVAILABLE, but waiting does not mend it. */
const TLS_FAULT = /certificate|SSL routines/i;
const TOO_LARGE = /larger than|too large/i;
const NETWORK_FAULT = /\bE(CONNREFUSED|CONNRESET|TIMEDOUT|NOTFOUND|HOSTUNREACH|NETUNREACH)\b|Name resolution failed/;
const CREDENTIALS = "check the headers that carry the credentials";
const GRPC_ADVICE: Record<number, string> = { 7: CREDENTIALS, 12: "this is not a receiver of traces", 16: CREDENTIALS };
const HTTP_ADVICE: Record<number, string> = { 401: CREDENTIALS, 403: CREDENTIALS };

const withAdvice = (fault: string, advice: string | undefined) => (advice ? `${fault}: ${advice}` : fault);

/**
 * Sorts an answer by the OTLP rules. Where they say "do not retry" and the spans are not at fault, the data is held:
 * only an answer that blames the request may set spans aside.
 */
export function sortAnswer(answer: OtlpAnswer, spanCount: number): SendResult {
  switch (answer.kind) {
    case "accepted": {
      const count = Math.min(answer.rejectedSpans, spanCount);
      if (!(count > 0)) return { status: "delivered" };
      return { status: "delivered", refused: { count, reason: "The receiver rejected spans: its log says why" } };
    }
    case "grpc": {
      const { code, message, retryAfterMs: afterMs } = answer;
      const reason = withAdvice(`gRPC ${code} ${GRPC_NAMES[code] ?? ""}`.trim(), grpcAdvice(code, message));
      if (code === GRPC_INVALID_ARGUMENT) return { status: "refused", reason };
      if (code === GRPC_RESOURCE_EXHAUSTED) {
        if (afterMs !== undefined) return { status: "retry", reason, afterMs };
        return { status: TOO_LARGE.test(message) ? "refused" : "hold", reason };
      }
      const isPassing = GRPC_RETRYABLE.has(code) && !TLS_FAULT.test(message);
      return isPassing ? { status: "retry", reason, afterMs } : { status: "hold", reason };
    }
    case "http": {
      const { status, isOtlp, retryAfterMs: afterMs } = answer;
      const reason = statusLine(status);
      if (HTTP_RETRYABLE.has(status)) return { status: "retry", reason, afterMs };
      if (status === HTTP_TOO_LARGE || (status === HTTP_BAD_REQUEST && isOtlp)) return { status: "refused", reason };
      const advice =
        HTTP_ADVICE[status] ?? (isOtlp ? undefined : "not an OTLP answer: check the endpoint and protocol");
      return { status: "hold", reason: withAdvice(reason, advice) };
    }
    case "error":
      return sortNoResponse(answer);
  }
}

function grpcAdvice(code: number, message: string): string | undefined {
  if (GRPC_RETRYABLE.has(code) && TLS_FAULT.test(message)) return "TLS failed: check the CA and client certificates";
  if (TOO_LARGE.test(message)) return "the request is too large";
  return GRPC_ADVICE[code] ?? NETWORK_FAULT.exec(message)?.[0];
}
