import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { TURN_END, TURN_START } from "../../src/acs/protocol.js";
import { type Answer, SessionBuilder } from "../../src/simulate/session-builder.js";
import { Audit, audit, CALL, call, KEY, refusal, scripted } from "../support/audit.js";

function tree({ spans }: Audit): string[] {
  const names = new Map(spans.map(({ spanId, name }) => [spanId, name]));
  return spans.map(({ name, parentSpanId }) => `${names.get(parentSpanId ?? "") ?? ""}>${name}`).sort();
}

describe("a session's tree", () => {
  const { records } = scripted((session) => {
    session.send(TURN_START, { turn_id: "t", triggered_by: "user_message" });
    call(session);
    session.send(TURN_END, { turn_id: "t", outcome: "completed" });
  });
  const stem = [">acs.session", "acs.session>acs.turn", "acs.turn>gen_ai.tool.call"];

  it("leaves without a tick when it is whole", () => {
    expect(tree(new Audit().take(records))).toEqual(
      [...stem, "acs.session>acs.session.end", "acs.turn>acs.turn.end"].sort(),
    );
  });

  it("is whole with no start and no end, once idle", () => {
    const run = new Audit().take(records.slice(3, 4)).wait(2000);
    expect(tree(run)).toEqual([">gen_ai.tool.call"]);
    expect(tree(run.wait(5000))).toEqual(stem);
  });

  it("has no place for a rejected request", () => {
    const session = new SessionBuilder({ key: KEY });
    call(session, refusal());
    expect([tree(audit(session.records)), audit(session.records).result()]).toEqual([
      [">guardian.rejected_request"],
      "none",
    ]);
  });
});

it("tells a Guardian's error once, also when its posture is learnt later", () => {
  const { records } = scripted((session) => call(session, { error: { code: -32603, message: "" } }), {
    posture: "fail_closed",
  });
  expect(audit(records.toReversed()).events.filter(({ kind }) => kind === "failure")).toHaveLength(1);
});

describe.each([
  "steps/toolCallRequest",
  "steps/sessionStart",
  TURN_START,
  "protocols/MCP/tools/call",
  "handshake/hello",
  "system/ping",
])("%s", (method) => {
  it("exports soundly whatever is recorded of it, in any order and with any ticks", () => {
    const session = new SessionBuilder({ key: KEY, posture: "fail_closed" });
    session.hello();
    const request = session.request(method, { ...CALL, turn_id: "t" });
    const answers: Answer[] = [
      {},
      { decision: "deny", result: { metadata: { evaluation_duration_ms: 9000 } } },
      { unanswered: true },
      { unanswered: true, failure: { class: "unreachable" } },
      { error: { code: -32603, message: "" } },
      refusal(),
      { ...refusal(-32006), failure: { class: "guardian_error" } },
    ];
    for (const answer of answers) session.deliver(request, answer);
    session.reportFailure(request, { class: "timeout" });
    session.reportFailure(request, { class: "handshake_failure" });
    session.reportFailure(request, { class: "guardian_error", reported_by: "guardian", posture: "fail_open" });
    const moves = [...session.records, 1500, 6000];

    const property = fc.property(fc.array(fc.nat(moves.length - 1), { maxLength: 9, size: "max" }), (picks) => {
      const run = new Audit();
      for (const move of picks.map((pick) => moves[pick] ?? 0)) {
        if (typeof move === "number") run.wait(move);
        else run.take([move]);
      }
      expect(run.finish().exportFaults).toEqual([]);
    });
    fc.assert(property, { seed: 4, numRuns: 400 });
  });
});
