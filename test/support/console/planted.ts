import {
  SUBAGENT_START,
  SUBAGENT_STOP,
  TOOL_CALL_REQUEST,
  TOOL_CALL_RESULT,
  TURN_END,
  TURN_START,
} from "../../../src/acs/protocol.js";
import { SessionBuilder, type SigningKey } from "../../../src/simulate/session-builder.js";

/** If any of it were taken for markup, it would leave an element of the class "planted". */
export const markup = (field: string) =>
  `${field}"'><img class=planted src=x onerror=alert(1)><script class=planted>alert(2)</script>\u202e\u001b/%2F?#,&`;

const LONG = "W".repeat(3000);

/** A session and its subagent's, with markup in every field that an agent, a Guardian or a host writes. */
export function plantedSessions(key: SigningKey, startTime: number) {
  const open = (name: string, startTime: number) => {
    const metadata = { agent_id: markup(`${name}-agent`), agent_name: markup("name"), platform: markup("platform") };
    const session = new SessionBuilder({ key, startTime, sessionId: markup(name), metadata });
    session.hello();
    session.start({ user_identity: { user_id: markup("user") } });
    return session;
  };
  const provenance = (id: string, from: string[] = []) => ({
    provenance_id: markup(id),
    origin: "retrieved",
    source_id: markup("source") + LONG,
    derived_from: from.map(markup),
  });
  const call = (command: string) => ({
    tool: { name: markup("tool") + LONG },
    capability: markup("capability"),
    arguments: {
      [markup("key")]: { value: markup(command) + LONG, provenance: provenance(command, ["page", "lost"]) },
    },
  });
  const result = (of: string) => ({ tool: call("").tool, request_id_ref: of, exit_status: "success", outputs: [] });
  const verdict = {
    reasoning: `reasoning <b class=planted>bold</b>\u202e ${LONG}`,
    reason_codes: [markup("reason")],
    policy_references: [{ policy_id: markup("policy"), policy_version: markup("version"), rule_id: markup("rule") }],
  };

  const parent = open("session", startTime);
  parent.send(TURN_START, { turn_id: markup("turn"), triggered_by: "user_message" });
  parent.send("steps/userMessage", {
    content: [{ type: "text", value: markup("prompt"), provenance: provenance("page") }],
  });
  parent.send(`steps/${markup("method")}`, {});

  const denied = parent.request(TOOL_CALL_REQUEST, call("denied"), { request_id: markup("request") });
  parent.deliver(denied, { decision: "deny", result: verdict });
  parent.send(TOOL_CALL_RESULT, result(denied.params.request_id));

  const asked = parent.send(TOOL_CALL_REQUEST, call("asked"), { decision: "ask", result: verdict });
  const approver = { type: "human", id: markup("approver") };
  const x_acs_lab_ask_answer = { ask_request_id: asked.requestId, answer: "approve", approver };
  const approved = parent.send(TOOL_CALL_REQUEST, { ...call("changed"), x_acs_lab_ask_answer });
  parent.send(TOOL_CALL_RESULT, result(approved.requestId));

  const failure = { class: "timeout", detail: `detail <b class=planted>bold</b>\u202e ${LONG}` } as const;
  const failed = parent.send(TOOL_CALL_REQUEST, call("failed"), { failure });

  const child = open("subagent", parent.now + 10);
  const inChild = child.send(TOOL_CALL_REQUEST, call("inner"));
  child.end();
  const subagent_session_id = child.sessionId;
  const spawn = { parent_session_id: parent.sessionId, parent_step_id: asked.requestId, intent_derivation: "fresh" };
  parent.send(SUBAGENT_START, { subagent_session_id, ...spawn });
  parent.now = child.now;
  parent.send(SUBAGENT_STOP, { subagent_session_id, outcome: "completed" });
  parent.send(TURN_END, { turn_id: markup("turn"), outcome: "completed" });
  parent.end();

  return {
    records: [...parent.records, ...child.records].map((record) => ({ ...record, host: markup("host") })),
    sessionId: parent.sessionId,
    denied: denied.params.request_id,
    asked: asked.requestId,
    failed: failed.requestId,
    inChild: inChild.requestId,
  };
}

/** More steps than the first page holds. One near the end was changed after it was signed. */
export function longSession(key: SigningKey, startTime: number, calls: number) {
  const session = new SessionBuilder({ key, startTime, seed: "long" });
  session.hello();
  session.start();
  const sent = Array.from({ length: calls }, (_, index) => {
    if (index % 10 === 0) session.send(TURN_START, { turn_id: `turn-${index}`, triggered_by: "user_message" });
    return session.send(TOOL_CALL_REQUEST, { tool: { name: `tool_${index}` }, arguments: {} });
  });
  session.end();
  const altered = sent.at(-50)!;
  (altered.record.response as any).result.reasoning = "Added later";
  return { records: session.records, sessionId: session.sessionId, alteredTool: `tool_${calls - 50}` };
}
