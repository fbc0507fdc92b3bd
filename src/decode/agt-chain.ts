import { isHash, sha256Hex } from "../acs/chain.js";
import { asObject, asString, extended, type Json, type JsonObject } from "../acs/json.js";
import type { LoggedEntry } from "../model/testimony.js";
import { compareWithPythonDump } from "./agt-python-json.js";

const NPM_GENESIS = "0".repeat(64);

function link(from: Json | undefined, to: Json | undefined, compare: (hash: string) => LoggedEntry["hash"]) {
  const stated = (hash: Json | undefined) => (isHash(hash) ? hash : sha256Hex(`not a hash: ${JSON.stringify(hash)}`));
  const hash = isHash(to) ? compare(to) : "differs";
  return { from: from === "" ? "" : stated(from), to: stated(to), hash } satisfies LoggedEntry;
}

export function npmLink({ timestamp, agentId, action, decision, previousHash, hash }: JsonObject): LoggedEntry {
  const computed = sha256Hex(JSON.stringify({ timestamp, agentId, action, decision, previousHash }));
  return link(previousHash === NPM_GENESIS ? "" : previousHash, hash, (to) =>
    to === computed ? "matches" : "differs",
  );
}

/** The members that both Python hashes cover. A sink may leave out those that are null or empty. */
function coreOf(entry: JsonObject): JsonObject {
  const { entry_id, timestamp, event_type, agent_did, action, resource, data = {}, outcome } = entry;
  const { previous_hash = "" } = entry;
  return { entry_id, timestamp, event_type, agent_did, action, resource, data, outcome, previous_hash };
}

/** Undefined for an entry that was written with no hash. */
export function pythonLink(entry: JsonObject): LoggedEntry | undefined {
  const core = coreOf(entry);
  if (entry.content_hash !== undefined) {
    const { target_did, policy_decision, matched_rule, trace_id, session_id } = entry;
    const covered = extended(core, { target_did, policy_decision, matched_rule, trace_id, session_id });
    return link(core.previous_hash, entry.content_hash, (to) => compareWithPythonDump(covered, to));
  }
  if (!entry.entry_hash) return undefined;
  return link(core.previous_hash, entry.entry_hash, (to) => {
    const timestamp = isoformat(entry.timestamp);
    return timestamp === undefined ? "unknown" : compareWithPythonDump({ ...core, timestamp }, to, true);
  });
}

const PYTHON_TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:\.\d{6})?)(Z|[+-]\d\d:\d\d)?$/;

/** The hash has `isoformat()`, while pydantic writes a Z and `str()` a space. */
function isoformat(timestamp: Json | undefined): string | undefined {
  const [, date, time, zone = ""] = PYTHON_TIME.exec(asString(timestamp) ?? "") ?? [];
  return date === undefined ? undefined : `${date}T${time}${zone === "Z" ? "+00:00" : zone}`;
}

const CLOUD_EVENT_TYPES = new Map([
  ["tool.invoked", "tool_invocation"],
  ["tool.blocked", "tool_blocked"],
  ["policy.evaluation", "policy_evaluation"],
  ["policy.violation", "policy_violation"],
  ["trust.handshake", "trust_handshake"],
  ["trust.score.updated", "trust_score_updated"],
  ["agent.registered", "agent_registered"],
  ["agent.verified", "agent_verified"],
  ["audit.integrity.verified", "audit_integrity"],
]);

/** The entry behind one of `export_cloudevents()`. */
export function fromCloudEvent(event: JsonObject): { entry: JsonObject; link?: LoggedEntry } {
  const { action, resource, outcome, policy_decision, matched_rule, ...rest } = asObject(event.data);
  const { policy_version, arguments_hash, approver_did, issued_at, completed_at, ...data } = rest;
  const type = asString(event.type)?.replace(/^ai\.agentmesh\./, "") ?? "";
  const entry: JsonObject = {
    entry_id: event.id,
    // The toolkit appends a Z to a time that already has its offset.
    timestamp: asString(event.time)?.replace(/Z$/, ""),
    event_type: CLOUD_EVENT_TYPES.get(type) ?? type,
    agent_did: event.source,
    previous_hash: event.agentmeshprevioushash,
    entry_hash: event.agentmeshentryhash,
    ...{ action, resource, outcome, policy_decision, matched_rule, policy_version, data },
  };
  // The entry's own `data` is poured over these members, so a mismatch may only mean that it replaced one.
  const links = [data, { ...data, matched_rule }].map((candidate) => pythonLink({ ...entry, data: candidate }));
  const [first] = links;
  return { entry, link: links.find((one) => one?.hash === "matches") ?? (first && { ...first, hash: "unknown" }) };
}
