// Synthetic logs in the real producers' formats, written from their documentation.
import { createHash } from "node:crypto";
import type { ExchangeRecord } from "../../src/simulate/records.js";

/** A TypeScript or Go Guardian's envelope log of these lines, each a request or a response. */
export const envelopeLines = (lines: [direction: string, record: ExchangeRecord][], firstSeq = 1) =>
  lines.map(([direction, { request, response, observed_at }], index) => ({
    seq: firstSeq + index,
    recorded_at: observed_at,
    direction,
    method: request.method,
    rpc_id: request.id,
    envelope: direction === "request" ? request : response,
  }));

export const envelopeLog = (records: any[], firstSeq = 1) =>
  envelopeLines(
    records.flatMap((record): any[] => [["request", record], ...(record.response ? [["response", record]] : [])]),
    firstSeq,
  );

/** The released TypeScript Guardian publishes no head. Give it unsigned records. */
export function withoutHeads(records: any[]) {
  for (const { response } of records) delete response?.result?.chain_hash;
  return records;
}

/** The released TypeScript Guardian's chain log for the steps among these records. */
export function chainLog(records: any[]) {
  const heads = new Map<string, { seq: number; hash: string }>();
  return records
    .filter(({ request }) => /^(steps|agbom|protocols|wrapped)/.test(request.method))
    .map(({ request: { method, params }, observed_at }) => {
      const session = params.metadata.session_id;
      const { seq, hash: previous } = heads.get(session) ?? { seq: 0, hash: "0".repeat(64) };
      const fields = [
        previous,
        session,
        seq + 1,
        observed_at,
        method,
        params.request_id,
        params.payload.tool?.name ?? null,
      ];
      const hash = createHash("sha256").update(JSON.stringify(fields)).digest("hex");
      heads.set(session, { seq: seq + 1, hash });
      const [prev_hash, session_id, , recorded_at, , request_id, tool_name] = fields;
      return { session_id, seq: seq + 1, prev_hash, recorded_at, method, request_id, tool_name, hash };
    });
}

export const hostLine = (members: object) => ({
  seq: 1,
  recorded_at: "2027-01-01T09:00:05.000Z",
  session_id: "demo",
  method: "steps/toolCallRequest",
  rpc_id: "call-1",
  posture: "proceed",
  posture_source: "negotiated",
  outcome: "proceeded",
  ...members,
});

export const goEvent = (members: object) => ({ seq: 1, recorded_at: "2027-01-01T09:00:05.123456789Z", ...members });

export const auditLine = (event: string, members: object) =>
  `ACS_AUDIT ${JSON.stringify({ acs_audit_event: event, timestamp: "2027-01-01T09:00:05.000Z", ...members })}`;
