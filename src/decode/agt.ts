import { asArray, asObject, asString, extended, type Json, type JsonObject } from "../acs/json.js";
import { type Decision, TOOL_CALL_REQUEST } from "../acs/protocol.js";
import { mask } from "../map/mask.js";
import { summariseDecision } from "../map/summary.js";
import { asName, asToken } from "../map/values.js";
import { LOG_SESSION, type LoggedEntry, type Statement } from "../model/testimony.js";
import { parseTime } from "../model/time.js";
import { fromCloudEvent, npmLink, pythonLink } from "./agt-chain.js";

const FORMAT = "agt";
const DIALECT = "microsoft-agt";
const USER_MESSAGE = "steps/userMessage";

const DISPOSITIONS = new Map<unknown, Decision>([
  ["allow", "allow"],
  ["allowed", "allow"],
  ["warn", "allow"],
  ["log", "allow"],
  ["deny", "deny"],
  ["denied", "deny"],
  ["block", "deny"],
  ["review", "ask"],
  ["require_approval", "ask"],
  ["escalate", "ask"],
  ["transform", "modify"],
]);

const isNpmEntry = (record: JsonObject) => record.previousHash !== undefined && record.agentId !== undefined;
const isPythonEntry = (record: JsonObject) => record.agent_did !== undefined && record.event_type !== undefined;
const isCloudEvent = (record: JsonObject) => record.agentmeshentryhash !== undefined;
const isExport = (record: JsonObject) => record.merkle_root !== undefined && Array.isArray(record.entries);

/** Audit entries of Microsoft's Agent Governance Toolkit, whose "ACS" is another contract than OWASP's. */
export const agtAudit = {
  recognises: (record: JsonObject): boolean =>
    isNpmEntry(record) || isPythonEntry(record) || isCloudEvent(record) || isExport(record),

  decode(record: JsonObject): Statement[] {
    if (isNpmEntry(record)) return [npmStatement(record)];
    if (isCloudEvent(record)) {
      const { entry, link } = fromCloudEvent(record);
      return [pythonStatement(entry, link)];
    }
    const entries = isPythonEntry(record) ? [record] : asArray(record.entries).map(asObject);
    return entries.map((entry) => pythonStatement(entry, pythonLink(entry)));
  },
};

function npmStatement(record: JsonObject): Statement {
  const entry = npmLink(record);
  const about: Statement = {
    kind: "statement",
    format: FORMAT,
    sessionId: LOG_SESSION,
    requestId: entry.to,
    agentId: asName(record.agentId),
    time: parseTime(record.timestamp),
    entry,
  };
  // The framework adapter also checks things that are no tool call, and names their kind in the action.
  const kind = /^framework\.(\w{1,32})\./.exec(asString(record.action) ?? "")?.[1] ?? "tool_call";
  const method = kind === "tool_call" ? TOOL_CALL_REQUEST : `agt/${kind}`;
  return decided(Object.assign(about, { method, tool: asIdentifier(record.action) }), record.decision);
}

function pythonStatement(record: JsonObject, entry: LoggedEntry | undefined): Statement {
  const { event_type: type, outcome } = record;
  const agentId = asName(record.agent_did);
  const about: Statement = {
    kind: "statement",
    format: FORMAT,
    // With no chain, nothing marks out a log, so the entries are filed by agent.
    sessionId: entry ? LOG_SESSION : `agt:${agentId?.slice(0, 200).toWellFormed() ?? ""}`,
    requestId: record.entry_id,
    agentId,
    time: parseTime(record.timestamp),
    entry,
  };
  const verdict = verdictOf(record);
  const subject = verdict === undefined ? undefined : subjectOf(record);
  if (subject === undefined) {
    return extended(about, { note: { name: asToken(type) ?? "entry", detail: asIdentifier(outcome) } });
  }
  const rule = record.matched_rule ?? (isFromGovern(record) ? asObject(record.data).rule : undefined);
  // `govern()` runs nothing but a plain allow: it also stops a call on `warn` and `log`.
  const blocked = outcome === "denied" || type === "tool_blocked" || (isFromGovern(record) && outcome !== "allow");
  const policy = rule || record.policy_version ? { rule_id: rule, policy_version: record.policy_version } : undefined;
  const result = blocked ? ("blocked" as const) : undefined;
  return decided(Object.assign(about, subject, { result }), verdict, policy);
}

/** Elsewhere `data` holds the call's arguments, so none of its members can be taken for the toolkit's own. */
const isFromGovern = ({ event_type, outcome, policy_decision, data }: JsonObject) =>
  event_type === "policy_evaluation" &&
  outcome === policy_decision &&
  Object.keys(asObject(data)).sort().join() === "evaluation_ms,reason,rule";

/** `outcome` prevails, because `entry_hash` covers it and does not cover `policy_decision`. */
function verdictOf({ event_type, action, outcome, policy_decision }: JsonObject): Json | undefined {
  const covered = DISPOSITIONS.get(outcome);
  if (covered !== undefined) return DISPOSITIONS.get(policy_decision) === covered ? policy_decision : outcome;
  // The capability guard logs a call that it lets through as a start.
  return policy_decision ?? (event_type === "tool_invocation" && action === "start" ? action : undefined);
}

/** What a verdict was about. Undefined where ACS has no such step. */
function subjectOf({ event_type, action, resource, data }: JsonObject): Pick<Statement, "method" | "tool"> | undefined {
  const actionIsPhase = action === "allow" || action === "deny" || action === "start" || action === "quarantine";
  switch (event_type) {
    case "policy_evaluation":
    case "policy_violation":
    case "tool_invocation":
    case "tool_blocked":
    case "mcp_tool_call":
    case "advisory_check":
    case "rogue_detection":
      if (actionIsPhase && asObject(data).message_preview !== undefined) return { method: USER_MESSAGE };
      return { method: TOOL_CALL_REQUEST, tool: asIdentifier(actionIsPhase ? resource : action) };
    default:
      return undefined;
  }
}

function decided(about: Statement, verdict: Json | undefined, policy?: JsonObject): Statement {
  const decision = summariseDecision({
    decision: verdict === "start" ? "allow" : DISPOSITIONS.get(verdict),
    policy_references: policy && [policy],
  });
  // ACS's default terms for an ask say nothing about the toolkit's.
  if (decision) decision.ask = undefined;
  const request = { agentId: about.agentId, tool: about.tool, details: {} };
  about.step = { request, answer: { decision, dialect: { name: DIALECT, verdict: asToken(verdict) } } };
  return about;
}

const IDENTIFIER = /^[A-Za-z_][\w.:-]{0,127}$/;

/** When a governed function is given no action, the toolkit logs its first argument as one. That may be a prompt. */
const asIdentifier = (value: Json | undefined): string | undefined =>
  typeof value === "string" && IDENTIFIER.test(value) && mask(value) === value ? value : undefined;
