// A small honest log in each format, for the fuzz tests to damage.
import { readdirSync, readFileSync } from "node:fs";
import { toOtlpJson } from "../../../src/map/otlp-json.js";
import { INCIDENT_NAMES } from "../../../src/simulate/incidents.js";
import { simulateSessions } from "../../../src/simulate/traffic.js";
import { PROTOBUF_ENCODING } from "../../../src/sinks/otlp-encoding.js";
import { RecordSplitter } from "../../../src/sources/file/split.js";
import { audit, call, KEY, reportResult, scripted, transcript } from "../audit.js";
import { auditLine, chainLog, envelopeLog, goEvent, hostLine } from "../producer-logs.js";

const plain = (value: unknown): any[] => JSON.parse(JSON.stringify(value));

export function split(...chunks: Buffer[]): Buffer[] {
  const splitter = new RecordSplitter();
  return [...chunks.flatMap((chunk) => splitter.push(chunk)), ...splitter.end()].map(({ bytes }) => bytes);
}

/** A session that verifies. */
export const honest = (entries: "own" | "recipe" | "none" = "own") =>
  plain(scripted((session) => reportResult(session, call(session).requestId), { entries }).records);

const sessions = (options: object) =>
  simulateSessions({ seed: 3, sessions: 1, steps: 12, key: KEY, ...options }).map(({ records }) => plain(records));

const failing = sessions({ failureRate: 0.4 })[0]!;
const exchanges = failing.filter(({ request }) => request);
const { session_id } = exchanges[0].request.params.metadata;
const { request_id } = exchanges.at(-2).request.params;
const step = { session_id, request_id, method: "steps/toolCallRequest", tool: "shell" };
const spans = audit(failing).spans;
const traces: any = toOtlpJson(spans, {});
// acs-trail ignores its own spans.
traces.resourceSpans[0].scopeSpans[0].scope = { name: "a-guardian" };

const AGT = new URL("../../fixtures/agt/", import.meta.url);
const agt = readdirSync(AGT)
  .filter((name) => /\.jsonl?$/.test(name))
  .map((name) => split(readFileSync(new URL(name, AGT))).map((bytes) => JSON.parse(String(bytes))));

const audited = (event: string, members: object) =>
  JSON.parse(auditLine(event, { ...step, ...members }).replace("ACS_AUDIT ", ""));

/** By the name of the format that reads the last record of each. */
export const LOGS: Record<string, any[][]> = {
  native: [
    failing,
    [{ request: exchanges.map((one) => one.request), response: exchanges.flatMap((one) => one.response ?? []) }],
    ...sessions({
      sessions: 2 * INCIDENT_NAMES.length,
      steps: 30 * INCIDENT_NAMES.length,
      plant: INCIDENT_NAMES,
    }).filter(({ length }) => length < 60),
  ],
  gateway_transcript: [
    [...transcript(exchanges), { dir: "resp", envelope: null, cause: "decision_timeout", discards: request_id }],
  ],
  envelope_log: [[...envelopeLog(exchanges), { finding: "unsigned", ...step }]],
  ts_chain_log: [[...envelopeLog(exchanges.slice(0, 4)), ...chainLog(exchanges)]],
  ts_host_audit: [
    [
      ...exchanges.slice(-2),
      hostLine({ ...step, failure: { kind: "refused", message: "guardian returned error -32603: no" } }),
      hostLine({ ...step, seq: 2, outcome: "ungoverned", ungoverned: { tool: "shell" } }),
      hostLine({ ...step, seq: 4, outcome: "unenforced", session_failure: { kind: "transport" } }),
    ],
  ],
  go_event_log: [[goEvent({ ...step, kind: "failure" }), goEvent({ ...step, seq: 2, kind: "ask_opened" })]],
  acs_audit: [
    [
      ...exchanges.slice(-2),
      audited("fail_open_bypass", { cause: "decision_timeout", error_code: -32603, body_bytes: 10 }),
      audited("decision_applied", { call_id: "c", decision: "allow", guardian_decision: "deny", reason_codes: ["r"] }),
      audited("shadow_decision", { call_id: "d", failure_class: "timeout" }),
      audited("ask_pending", { request_id: "held" }),
      audited("ask_resolved", { ask_request_id: "held", outcome: "approved", decision: "allow" }),
      audited("session_without_negotiated_guardian", { posture: "fail_closed" }),
    ],
  ],
  agt,
  otlp: [plain([traces])],
};

const ours = Buffer.from(PROTOBUF_ENCODING.request(spans, {}));
export const PROTOBUF = Buffer.from(ours.toString("latin1").replaceAll("acs-trail", "its-trail"), "latin1");

/** Every short string in the code that reads records, so that a new member or value is tried as soon as it is read. */
export const WORDS = [
  ...new Set(
    ["acs", "acs/shapes", "decode", "audit", "audit/check"].flatMap((folder) => {
      const url = new URL(`../../../src/${folder}/`, import.meta.url);
      return readdirSync(url)
        .filter((name) => name.endsWith(".ts"))
        .sort()
        .flatMap((name) => readFileSync(new URL(name, url), "utf8").match(/(?<=")[a-z][\w./-]{1,40}(?=")/g) ?? []);
    }),
  ),
];
