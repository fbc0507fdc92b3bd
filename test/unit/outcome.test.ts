import { describe, expect, it } from "vitest";
import type { Decision } from "../../src/acs/protocol.js";
import { SESSION_START, TOOL_CALL_REQUEST } from "../../src/acs/protocol.js";
import { type Answer, SessionBuilder } from "../../src/simulate/session-builder.js";
import { audit, CALL, call, KEY, refusal, reportResult, scripted, transcript } from "../support/audit.js";

type Sequel = (session: SessionBuilder, requestId: string) => unknown;
const ran =
  (status = "success", answer?: Answer): Sequel =>
  (session, id) =>
    reportResult(session, id, status, answer);
const approval =
  (decision: Decision): Sequel =>
  (session, id) =>
    session.send(
      TOOL_CALL_REQUEST,
      { ...CALL, x_acs_lab_ask_answer: { ask_request_id: id, answer: "approve" } },
      { decision },
    );
const deny: Answer = { decision: "deny" };
const ask: Answer = { decision: "ask" };

describe("a step's outcome, and whether it ran", () => {
  const cases: [string, Answer, Sequel[], string][] = [
    ["allowed", {}, [], "decided/unknown"],
    ["allowed and run", {}, [ran()], "decided/yes"],
    ["denied and blocked", deny, [ran("blocked")], "decided/no"],
    ["denied and run", deny, [ran()], "violated/yes"],
    ["denied, with a result that got no answer", deny, [ran("success", { unanswered: true })], "violated/yes"],
    ["denied, with a result that was refused", deny, [ran("success", refusal(-32006))], "decided/unknown"],
    ["refused", refusal(), [], "rejected/unknown"],
    ["unanswered", { unanswered: true }, [], "unresolved/unknown"],
    ["held", ask, [], "unresolved/unknown"],
    ["deferred", { decision: "defer" }, [], "unresolved/unknown"],
    ["held and approved", ask, [approval("allow")], "decided/unknown"],
    ["held, and held again", ask, [approval("ask")], "unresolved/unknown"],
    ["held, refused and run", ask, [approval("deny"), ran()], "violated/yes"],
    ["answered with an error", { error: { code: -32603, message: "" } }, [], "failed_open/unknown"],
    [
      "decided too late",
      { ...deny, result: { metadata: { evaluation_duration_ms: 9000 } } },
      [],
      "failed_open/unknown",
    ],
  ];
  it.each(cases)("%s", (_, answer, sequels, expected) => {
    let id = "";
    const { records } = scripted(
      (session) => {
        id = call(session, answer).requestId;
        for (const sequel of sequels) sequel(session, id);
      },
      { entries: "none" },
    );
    const asked = records.map((record) => ({ ...record, response: undefined }));
    for (const list of [
      records,
      records.toReversed(),
      transcript(records),
      [...asked, ...records],
      [...records, ...asked],
    ]) {
      const run = audit(list);
      expect([run.outcomes(id), run.exportFaults]).toEqual([[expected], []]);
    }
  });

  it.each([
    [{ class: "timeout" }, undefined, "failed_open/yes"],
    [{ class: "timeout", posture: "fail_closed" }, undefined, "failed_closed/no"],
    [{ class: "timeout", reported_by: "guardian" }, undefined, "failed_open/unknown"],
    [{ class: "signature_invalid" }, undefined, "failed_closed/no"],
    [{ class: "timeout" }, "blocked", "failed_closed/no"],
    [{ class: "timeout", posture: "fail_closed" }, "success", "failed_open/yes"],
  ] as const)("after the report %o and the result %s is %s, and the verdict stands", (failure, status, expected) => {
    let id = "";
    const { records } = scripted((session) => {
      const sent = call(session, deny);
      id = sent.requestId;
      session.reportFailure(sent.record.request, failure);
      if (status) reportResult(session, id, status);
    });
    for (const run of [audit(records), audit(records.toReversed())]) {
      expect([run.outcomes(id), run.result()]).toEqual([[expected], "verified"]);
    }
  });

  it.each([
    [
      "outside methods_evaluated",
      (session: SessionBuilder) => session.hello({}, { methods_evaluated: [SESSION_START] }),
    ],
    [
      "after a failed handshake",
      (session: SessionBuilder) =>
        session.reportFailure(session.request("handshake/hello", {}), { class: "handshake_failure" }),
    ],
  ])("is ungoverned %s", (_, open) => {
    const session = new SessionBuilder({ key: KEY });
    open(session);
    const { requestId } = call(session);
    for (const list of [session.records, session.records.toReversed()]) {
      expect(audit(list).outcomes(requestId)).toEqual(["ungoverned/unknown"]);
    }
  });

  it("is kept for each use of a request id", () => {
    let id = "";
    const { records } = scripted((session) => {
      const { request } = call(session).record;
      id = session.deliver(request).requestId;
      session.deliver(request, refusal());
    });
    const run = audit(records);
    expect([run.outcomes(id), run.result()]).toEqual([
      ["decided/unknown", "decided/unknown", "rejected/unknown"],
      "verified",
    ]);
  });
});
