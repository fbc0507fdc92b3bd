import { describe, expect, it } from "vitest";
import { audit, CALL, call, scripted, transcript } from "../support/audit.js";

const TOOL = "steps/toolCallRequest";

describe.each(["own", "none"] as const)("with entries: %s", (entries) => {
  it("a removed step is broken, however early the agent dates the step after it", () => {
    const { records } = scripted(
      (session) => {
        call(session, { decision: "deny" });
        session.now -= 20_000;
        call(session);
      },
      { entries },
    );
    expect(audit(records).result()).toBe("verified");
    expect(audit(records.toSpliced(2, 1)).reports[0]?.verdict).toBe("broken");
  });

  it("a step whose request id cannot be stored keeps its chain whole, and its decision is exported", () => {
    const send = (session) =>
      session.deliver(session.request(TOOL, CALL, { request_id: "a\0b" }), { decision: "deny" });
    const { records } = scripted(send, { entries });
    for (const run of entries === "none" ? [audit(records), audit(transcript(records))] : [audit(records)]) {
      expect([run.result(), run.problems[0]?.code]).toEqual(["verified", "unusable_id"]);
      expect(run.ocsf.filter(({ disposition }) => disposition === "Blocked")).toHaveLength(1);
    }
  });

  it("a subagent that was rewritten is a finding, whichever session comes first", () => {
    const [original, rewritten] = [call, () => {}].map((play) => scripted(play, { seed: 2, entries }));
    const stop = {
      subagent_session_id: original!.sessionId,
      outcome: "completed",
      final_chain_hash: original!.chain.head,
    };
    const parent = scripted((session) => session.send("steps/subagentStop", stop), { entries });
    expect(audit([...parent.records, ...original!.records]).findings).toEqual([]);
    for (const order of [
      [parent, rewritten!],
      [rewritten!, parent],
    ]) {
      const run = audit(order.flatMap(({ records }) => records));
      expect(run.findings).toMatchObject([{ sessionId: original!.sessionId, finding: { rule: "chain_broken" } }]);
      expect(run.reports.map(({ faults }) => faults.map(({ code }) => code))).toEqual([
        ["subagent_head_mismatch"],
        ["subagent_head_mismatch"],
      ]);
    }
  });
});

it("reasoning loses a quotation whose line breaks are escaped", () => {
  const payload = { tool: CALL.tool, arguments: { note: { value: "the merger\nis off\ntell nobody" } } };
  const answer = { decision: "deny", result: { reasoning: "Blocked: the merger\\nis off\\ntell nobody" } } as const;
  const run = audit(scripted((session) => session.send(TOOL, payload, answer)).records);
  expect(JSON.stringify(run.ocsf)).toContain('"reasoning":"Blocked: [CONTENT]"');
});
