import { createRequire } from "node:module";
import type { Decision, Posture } from "../acs/protocol.js";
import type { FindingEvent, Severity } from "../model/event.js";

/** `token` is a string that ACS restricts to an enum or a hash. `count` is the length of a list. */
export type ValueType = "string" | "token" | "int" | "double" | "boolean" | "count" | "string[]" | "token[]";

export interface Attribute {
  type: ValueType;
  level?: "required" | "conditional" | "optional";
  from?: string;
  else?: string;
  constant?: string;
  /** The member of `RequestSummary` that holds the value, which is then left out of `details`. */
  held?: "agentId" | "tenantId" | "userId" | "turnId" | "tool";
}
export type Attributes = Record<string, Attribute>;

export interface SpanEventRow {
  event: string;
  attributes: Attributes;
}

interface OtelTable {
  methods: Record<string, { span: string; attributes: Attributes; provenance?: string[] }>;
  decision: SpanEventRow;
  failure: SpanEventRow;
  ours: { spans: Record<"failure" | "answer" | "spawned" | "rejected", string> };
}

export type ClassUid = 1005 | 1007 | 2004 | 3002 | 5001 | 6002 | 6003 | 6005;

export interface Activity {
  class: ClassUid;
  activity: { id: number; name: string };
  /** What to call the datastore when the request does not name it. */
  store?: string;
  details?: Attributes;
}

export interface Rating {
  severity: number;
  alert: boolean;
}

type OwnActivity =
  | "allow"
  | "handshake"
  | "wrapped_mcp"
  | "unknown_method"
  | "error_answer"
  | "checkpoint"
  | "note"
  | "notice"
  | FindingEvent["change"];
type OwnRating =
  "error_answer" | "rejected_request" | "ambiguous_answer" | "fail_open_over_deny" | "violation_note" | Posture;

interface OcsfTable {
  ocsf_version: string;
  classes: Record<ClassUid, { name: string; category: number; category_name: string; profiles?: string[] }>;
  methods: Record<string, Activity>;
  decisions: Record<
    Decision,
    Rating & { action_id: number; action: string; disposition_id: number; disposition: string }
  >;
  late_decision_types: Record<Posture, string>;
  ours: {
    activities: Record<OwnActivity, Activity>;
    ratings: Record<OwnRating, Rating>;
    findings: Record<Severity, Rating>;
  };
}

const require = createRequire(import.meta.url);
export const otelTable: OtelTable = require("../../mappings/otel.json");
export const ocsfTable: OcsfTable = require("../../mappings/ocsf.json");

export const contentMembers: string[] = require("../../mappings/content.json").members;

const { name, version }: { name: string; version: string } = require("../../package.json");
export const PRODUCT = { name, version };
export const DASHBOARDS = new URL("../../dashboards/", import.meta.url);

/** Methods are untrusted: as keys of a plain object, "constructor" and "__proto__" would be found. */
export const byMethod = <Row, Value>(
  rows: Record<string, Row>,
  prepare: (row: Row, method: string) => Value,
): ReadonlyMap<string | undefined, Value> =>
  new Map(Object.entries(rows).map(([method, row]) => [method, prepare(row, method)]));

export const hasSpan = (method: string): boolean => Object.hasOwn(otelTable.methods, method);
