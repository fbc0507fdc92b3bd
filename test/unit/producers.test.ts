import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { entryContent, entryHash } from "../../src/acs/chain.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { Audit, audit, CALL, KEY, transcript } from "../support/audit.js";
import {
  auditLine,
  chainLog,
  envelopeLines,
  envelopeLog,
  goEvent,
  hostLine,
  withoutHeads,
} from "../support/producer-logs.js";
import { hasPublicData, publicData } from "../support/public-data.js";

const TOOL = "steps/toolCallRequest";
const calls = (session: SessionBuilder, ...decisions: any[]) =>
  decisions.map((decision) => session.send(TOOL, CALL, { decision }));
const rules = (run: Audit) =>
  run.findings.filter(({ change }) => change === "raised").map(({ finding }) => finding.rule);
const codes = (run: Audit) => run.ocsf.map(({ metadata }: any) => metadata.event_code);
const failures = (run: Audit) => run.events.flatMap((event) => (event.kind === "failure" ? [event] : []));

/** Each log as a stream of its own. */
function logs(...streams: any[][]) {
  const run = new Audit();
  for (const [index, lines] of streams.entries()) run.take(lines, { stream: `log ${index}` });
  return run.finish();
}

/** What a TypeScript Guardian sees: tool calls alone, unsigned, with no heads. */
function typescriptSession(seed = 1) {
  const session = new SessionBuilder({ seed, entries: "none" });
  calls(session, "allow", "deny", "allow", "allow");
  return withoutHeads(session.records);
}

function signedSession(entries: "own" | "none", seed = 1) {
  const session = new SessionBuilder({ seed, key: KEY, entries });
  session.hello();
  session.start();
  const sent = calls(session, "allow", "deny", "allow");
  session.end();
  return { session, sent, records: session.records as any[] };
}

describe.skipIf(!hasPublicData)("real captures", () => {
  const sample = (name: string) => readFileSync(publicData("acs/samples", name), "utf8");
  const lines = (name: string) => sample(name).trim().split("\n");

  it.each([
    ["ts-envelopes.jsonl", "ts-session-context.jsonl"],
    ["ts-session-context.jsonl", "ts-envelopes.jsonl"],
  ])("%s joins %s", (...names) => {
    const run = logs(...names.map(lines));
    expect(run.reports).toMatchObject([
      { verdict: "unverifiable", steps: 2, entries: 2, checks: { chain: "verified" } },
    ]);
    expect(run.rows.map(({ decision, outcome }) => [decision, outcome])).toEqual([
      ["allow", "decided"],
      ["deny", "decided"],
    ]);
    expect([codes(run), run.exportFaults]).toEqual([["step", "decision", "step", "decision", "finding"], []]);
    // Its requests are 16 minutes stale.
    expect(rules(run)).toEqual(["clock_skew"]);
  });

  it("the host's log has one fail-open step, in a session whose handshake failed", () => {
    const run = audit(lines("ts-host-audit.jsonl"));
    const session_id = "6ccc72b8-a167-5573-b3ea-a310262ea93f";
    expect(run.reports).toMatchObject([
      { session_id, verdict: "unverifiable", steps: 1, outcomes: { failed_open: 1 } },
    ]);
    expect(failures(run).map(({ failure }) => failure.class)).toEqual(["handshake_failure", "unreachable"]);
    expect(run.exportFaults).toEqual([]);
  });

  it("the proceed-loss report has two fail-open steps, and two answers with no request", () => {
    const { wire_responses: responses, failure_audit: failed } = JSON.parse(sample("ts-opencode-proceed-loss.json"));
    const run = logs(responses, failed);
    expect(run.reports).toMatchObject([
      { session_id: "70008fc8-e4e3-5ade-a8d5-33c7f1c32b2e", verdict: "unverifiable", outcomes: { failed_open: 2 } },
    ]);
    expect(failures(run).map(({ failure }) => failure.class)).toEqual(["unreachable", "unreachable"]);
    expect(run.problems.map(({ code }) => code)).toEqual(responses.map(() => "unpaired"));
  });

  it("the trace has three decided steps, two failures, and a rejected request that counts for nothing", () => {
    const run = audit(lines("ts-acs-trace-sample.jsonl"));
    const rows = run.rows.map((row) =>
      [row.requestId?.slice(-2), row.decision, row.outcome, row.failure?.class].join(" ").trim(),
    );
    expect(rows.sort()).toEqual([
      "01  rejected",
      "01 allow decided",
      "02 allow decided",
      "03 deny decided",
      "05 allow failed_open timeout",
      "06  failed_open unreachable",
    ]);
    expect([run.reports[0]?.verdict, run.exportFaults]).toEqual(["unverifiable", []]);
    expect(run.outcomes("1b6f0c2a-3d4e-4f5a-8b6c-7d8e9f0a1b01")).toEqual(["decided/yes", "rejected/unknown"]);
  });
});

describe("an envelope log", () => {
  it("verifies a session that follows the Python recipe, among others", () => {
    const [a, b] = [signedSession("none", 1), signedSession("none", 2)];
    const mixed = a.records.flatMap((one, at) => [
      ["request", one],
      ["request", b.records[at]],
      ["response", b.records[at]],
      ["response", one],
    ]);
    expect(audit(envelopeLines(mixed as any)).reports.map(({ verdict }) => verdict)).toEqual(["verified", "verified"]);
  });

  it("leaves a Go Guardian's signed heads unlinked, and says that its signatures hold", () => {
    const [report] = audit(envelopeLog(signedSession("own").records)).reports;
    expect(report).toMatchObject({
      verdict: "unverifiable",
      checks: { chain: "unverifiable", signatures: "verified" },
    });
    expect(report?.faults.map(({ code }) => code)).toEqual(["entries_unavailable"]);
  });

  it("shows a changed decision in a Go Guardian's log", () => {
    const { records, sent } = signedSession("own");
    (sent[1]!.record.response as any).result.decision = "allow";
    expect(audit(envelopeLog(records)).reports[0]).toMatchObject({
      verdict: "broken",
      faults: [{ code: "signature_invalid" }, {}],
    });
  });

  function underOneId(answers: object[]) {
    return answers.map((answer, seed) => {
      const session = new SessionBuilder({ seed, entries: "none" });
      return session.deliver({ ...session.request(TOOL, CALL), id: 1 } as any, answer).record;
    });
  }
  const error = { error: { code: -32603, message: "internal" } };

  it("pairs a reused JSON-RPC id by request_id", () => {
    const [a, b] = underOneId([{ decision: "allow" }, { decision: "deny" }]);
    const run = audit(
      envelopeLines([
        ["request", a!],
        ["request", b!],
        ["response", b!],
        ["response", a!],
      ]),
    );
    expect([run.rows.map(({ decision }) => decision), run.problems]).toEqual([["allow", "deny"], []]);
  });

  it("never guesses whose error it is, and pairs the next use of the id again", () => {
    const [a, b, c] = underOneId([error, error, error]) as any[];
    const lines = [
      ["request", a],
      ["request", b],
      ["response", b],
      ["response", a],
      ["request", c],
      ["response", c],
    ];
    const run = audit(envelopeLines(lines as any));
    expect(run.problems.map(({ code }) => code)).toEqual(["ambiguous", "ambiguous"]);
    expect(run.rows.map(({ outcome }) => outcome)).toEqual(["unresolved", "unresolved", "failed_open"]);
  });

  it("gives no answer to a request from before a restart, or to the neighbour of an unreadable one", () => {
    const [a, b] = underOneId([error, error]) as any[];
    const restarted = audit([...envelopeLines([["request", a]], 7), ...envelopeLog([b])]);
    expect(restarted.rows.map(({ outcome }) => outcome)).toEqual(["unresolved", "failed_open"]);
    const garbage = { ...b, request: { id: 1, method: TOOL } };
    const mixed = audit(
      envelopeLines([
        ["request", a],
        ["request", garbage],
        ["response", garbage],
      ]),
    );
    expect([mixed.rows[0]?.outcome, mixed.problems.map(({ code }) => code)]).toEqual([
      "unresolved",
      ["no_session", "ambiguous"],
    ]);
  });

  it("names a jump in seq as a gap, and a restart's new numbers as nothing", () => {
    const lines = envelopeLog(typescriptSession());
    const jumped = audit(lines.toSpliced(2, 2));
    expect([jumped.result(), rules(jumped)]).toEqual([
      "unverifiable: end_missing no_heads source_gap unsigned",
      ["source_gap"],
    ]);
    expect(rules(audit([...lines, ...envelopeLog(typescriptSession(2))]))).toEqual([]);
  });

  it("keeps both decisions on a request that was allowed twice, and raises a replay", () => {
    const records = typescriptSession();
    const run = audit(envelopeLog([...records, records[0]]));
    expect(run.outcomes(records[0].request.params.request_id)).toEqual(["decided/unknown", "decided/unknown"]);
    expect([rules(run), run.exportFaults]).toEqual([["replay"], []]);
  });

  it("counts a badly signed request under a good one's ids for nothing", () => {
    const { session, sent, records } = signedSession("none");
    const forged = structuredClone(sent[0]!.record.request) as any;
    forged.params.payload.arguments = { command: { value: "rm -rf /" } };
    session.deliver(forged, { error: { code: -32004, message: "SIGNATURE_INVALID" } });
    const run = audit(envelopeLog(records));
    expect([run.result(), run.outcomes(sent[0]!.requestId)]).toEqual([
      "verified",
      ["decided/unknown", "rejected/unknown"],
    ]);
    expect([codes(run).filter((code) => code === "rejected_request").length, rules(run)]).toEqual([
      1,
      ["rejected_request"],
    ]);
  });

  it("takes the error for a method that is not evaluated for no failure", () => {
    const session = new SessionBuilder({ entries: "none" });
    session.hello({}, { methods_evaluated: [TOOL] });
    const { requestId } = session.end({}, { error: { code: -32011, message: "not dispatched" } });
    const run = audit(envelopeLog(session.records));
    expect([run.outcomes(requestId), failures(run)]).toEqual([["ungoverned/unknown"], []]);
  });

  it("exports a finding line, also from stderr, as a note", () => {
    const finding = { finding: "request_id_duplicate", session_id: "s", request_id: "r" };
    const run = audit([{ seq: 1, direction: "finding", envelope: finding }, `acs-finding ${JSON.stringify(finding)}`]);
    expect(run.events.map((event: any) => event.name)).toEqual(["request_id_duplicate", "request_id_duplicate"]);
  });
});

describe("a TypeScript chain log", () => {
  const edits: [string, (chain: any[], records: any[]) => unknown, string, string | undefined][] = [
    ["as written", () => {}, "verified", undefined],
    ["with a line twice", (chain) => chain.push(chain[1]), "verified", undefined],
    ["with a changed tool", (chain) => Object.assign(chain[1], { tool_name: "Read" }), "broken", "entry_hash_mismatch"],
    ["with a line removed", (chain) => chain.splice(1, 1), "broken", "step_missing"],
    ["with its first line removed", (chain) => chain.shift(), "incomplete", "start_missing"],
    ["with its last line removed", (chain) => chain.pop(), "incomplete", "entry_missing"],
    ["whose request was removed", (_, records) => records.splice(1, 1), "incomplete", "exchange_missing"],
    [
      "whose request names another tool",
      (_, records) => Object.assign(records[1].request.params, { payload: { tool: { name: "Read" } } }),
      "broken",
      "entry_mismatch",
    ],
    [
      "that starts again",
      (chain, records) => chain.splice(2, 2, ...chainLog(records.slice(2))),
      "incomplete",
      "source_gap",
    ],
    [
      "with findings in an unknown form",
      (chain) => Object.assign(chain[3], { findings: ["x"], hash: "a".repeat(64) }),
      "unverifiable",
      "entry_unchecked",
    ],
  ];
  it.each(edits)("%s, read before or after the envelopes", (_, edit, chainCheck, code) => {
    const records = typescriptSession();
    const chain = chainLog(records);
    edit(chain, records);
    for (const run of [logs(chain, envelopeLog(records)), logs(envelopeLog(records), chain)]) {
      const [report] = run.reports;
      expect([report?.verdict, report?.checks.chain]).toEqual([
        chainCheck === "broken" ? "broken" : "unverifiable",
        chainCheck,
      ]);
      if (code) expect(report?.faults.map((fault) => fault.code)).toContain(code);
    }
  });

  function signingBranch() {
    const session = new SessionBuilder({ key: KEY, entries: "none" });
    const chain: any[] = [];
    for (const method of ["steps/sessionStart", TOOL, TOOL, "steps/sessionEnd"]) {
      const request = session.request(method, method === TOOL ? CALL : { reason: "completed" });
      const { request_id, timestamp } = request.params;
      const [seq, previous] = [chain.length + 1, chain.at(-1)?.hash];
      const entry = { entry_id: `${session.sessionId}:${seq}`, step_id: request_id, step_type: method, timestamp };
      const hash = entryHash(entryContent(entry), previous ?? "");
      session.deliver(request, { result: { chain_hash: hash } });
      chain.push({
        session_id: session.sessionId,
        seq,
        prev_hash: previous ?? null,
        recorded_at: timestamp,
        method,
        request_id,
        hash,
      });
    }
    return { chain, records: session.records };
  }

  it("proves the heads of the signing branch, and never does with a step or an entry gone", () => {
    const { chain, records } = signingBranch();
    const both = (entries, exchanges) =>
      [logs(entries, envelopeLog(exchanges)), logs(envelopeLog(exchanges), entries)].map(
        (run) => run.reports[0]?.verdict,
      );
    expect(both(chain, records)).toEqual(["verified", "verified"]);
    for (const gone of [0, 1, 2, 3]) {
      const [entries, exchanges] = [chain.toSpliced(gone, 1), records.toSpliced(gone, 1)];
      expect([...both(entries, records), ...both(chain, exchanges), ...both(entries, exchanges)]).not.toContain(
        "verified",
      );
    }
  });
});

describe("a TypeScript host's audit log", () => {
  it.each([
    [{ failure: { kind: "timeout" } }, "timeout", "failed_open/yes"],
    [{ failure: { kind: "transport" }, posture: "deny", outcome: "blocked" }, "unreachable", "failed_closed/no"],
    [{ failure: { kind: "refused" }, outcome: "blocked" }, "guardian_error", "failed_closed/no"],
    [{ failure: { kind: "host_configuration" } }, "observed_agent_error", "failed_open/yes"],
    [{ failure: { kind: "unsignable" } }, "other", "failed_open/yes"],
    [{ outcome: "ungoverned", ungoverned: { tool: "Fetch" } }, undefined, "ungoverned/yes"],
    [{ outcome: "unenforced" }, undefined, "violated/yes"],
  ])("%j", (members, failureClass, outcome) => {
    const run = audit([hostLine(members)]);
    expect([failures(run)[0]?.failure.class, run.outcomes("call-1"), run.exportFaults]).toEqual([
      failureClass,
      [outcome],
      [],
    ]);
  });

  it("keeps the error code of a message, and nothing else of it", () => {
    const run = audit([
      hostLine({ failure: { kind: "refused", message: "guardian refused the envelope with error -32600: PROMPT" } }),
    ]);
    expect(failures(run)[0]?.failure.error_code).toBe(-32600);
    expect(JSON.stringify(run.events)).not.toContain("PROMPT");
  });

  it("joins the Guardian's log under the wire's spelling of the session, and counts a failed handshake once", () => {
    const records = typescriptSession();
    const session_id = records[0].request.params.metadata.session_id.toUpperCase();
    const lines = [0, 1].map((index) =>
      hostLine({
        session_id,
        request_id: records[index].request.params.request_id,
        failure: { kind: "timeout" },
        session_failure: { kind: "handshake_failed" },
      }),
    );
    for (const run of [logs(lines, envelopeLog(records)), logs(envelopeLog(records), lines)]) {
      expect(run.reports).toMatchObject([{ outcomes: { failed_open: 2, decided: 2 } }]);
      expect(failures(run).map(({ failure }) => failure.class)).toEqual(["handshake_failure", "timeout", "timeout"]);
    }
  });
});

it("a Go Guardian's events are notes, and its `failure` is no decision failure", () => {
  const run = audit([
    goEvent({ kind: "failure", session_id: "s", request_id: "r", message: "PROMPT" }),
    goEvent({ seq: 2, kind: "ask_substituted" }),
  ]);
  expect(run.events.map((event: any) => [event.kind, event.name, event.sessionId])).toEqual([
    ["note", "failure", "s"],
    ["note", "ask_substituted", "unknown-session"],
  ]);
  expect(JSON.stringify(run.events)).not.toContain("PROMPT");
});

describe("ACS_AUDIT lines", () => {
  const ids = { session_id: "s", request_id: "r", method: TOOL };
  const gated = (members: object) => auditLine("decision_applied", { ...ids, tool: "pay", call_id: "c", ...members });
  const timedOut = { cause: "decision_timeout", failure_class: "timeout" };
  const asked = auditLine("ask_pending", { ...ids, question: "PROMPT" });
  const resolved = (outcome: string, decision: string) =>
    auditLine("ask_resolved", { session_id: "s", ask_request_id: "r", outcome, decision });

  it.each<[string, string[], string, string[]]>([
    [
      "a bypass",
      [auditLine("fail_open_bypass", { ...ids, ...timedOut, error: "PROMPT" })],
      "failed_open/yes",
      ["timeout"],
    ],
    [
      "an older build's, with only a cause",
      [auditLine("decision_failure_fail_closed", { ...ids, cause: "transport_failure" })],
      "failed_closed/no",
      ["unreachable"],
    ],
    [
      "a refusal",
      [auditLine("guardian_refusal_fail_closed", { ...ids, cause: "signature_invalid_response" })],
      "failed_closed/no",
      ["guardian_error"],
    ],
    ["an unevaluated method", [auditLine("method_not_evaluated", ids)], "ungoverned/yes", []],
    ["an applied deny", [gated({ decision: "deny", guardian_decision: "deny" })], "decided/no", []],
    [
      "a deny in shadow mode",
      [auditLine("shadow_decision", { ...ids, decision: "deny", guardian_decision: "deny" })],
      "ungoverned/unknown",
      [],
    ],
    [
      "a failure that is told twice",
      [gated({ decision: "deny", ...timedOut }), auditLine("verification_failed", { ...ids, ...timedOut })],
      "failed_closed/no",
      ["timeout"],
    ],
    ["an ask with no end", [asked], "unresolved/unknown", []],
    ["an approved ask", [asked, resolved("approved", "allow")], "decided/unknown", []],
    [
      "an ask that timed out",
      [
        asked,
        resolved("timed_out", "deny"),
        gated({ decision: "deny", guardian_decision: "ask", cause: "ask_timeout", failure_class: "timeout" }),
      ],
      "decided/no",
      [],
    ],
    [
      "a rejected ask that ran",
      [asked, resolved("rejected", "deny"), auditLine("unenforceable_decision", ids)],
      "violated/yes",
      [],
    ],
  ])("%s, in either order", (_, lines, outcome, classes) => {
    for (const run of [audit(lines), audit(lines.toReversed())]) {
      expect([run.outcomes("r"), failures(run).map(({ failure }) => failure.class), run.exportFaults]).toEqual([
        [outcome],
        classes,
        [],
      ]);
      expect(JSON.stringify(run.events)).not.toContain("PROMPT");
    }
  });

  it("count a failed start once, and keep a failure that names no request or session", () => {
    const start = (request_id: string) =>
      auditLine("decision_failure_fail_closed", { ...ids, ...timedOut, request_id, method: "steps/sessionStart" });
    const bare = auditLine("fail_open_bypass", { cause: "http_503_error" });
    const found = failures(audit([start("a"), start("b"), bare, bare]));
    expect(found.map(({ sessionId, requestId }) => [sessionId, requestId])).toEqual([
      ["s", "a"],
      ["unknown-session", undefined],
      ["unknown-session", undefined],
    ]);
  });

  it("add to a transcript without repeating it, or changing its verdict", () => {
    const { session, sent, records } = signedSession("none");
    const about = (index: number) => ({ session_id: session.sessionId, request_id: sent[index]!.requestId });
    const lines = [
      gated({ ...about(1), decision: "deny", guardian_decision: "deny" }),
      auditLine("guardian_refusal_fail_closed", { ...about(0), cause: "replay_detected_response", error_code: -32005 }),
    ];
    for (const run of [logs(lines, transcript(records)), logs(transcript(records), lines)]) {
      expect([run.result(), codes(run).filter((code) => code === "decision").length, run.exportFaults]).toEqual([
        "verified",
        5,
        [],
      ]);
      // The refused replay is a failure of its own, and leaves the first use of its id decided.
      expect(run.outcomes(sent[0]!.requestId)).toEqual(["decided/unknown", "failed_closed/no"]);
    }
  });
});

it("a denied call that ran is a finding, until a report shows that the decision never arrived", () => {
  const session = new SessionBuilder({ key: KEY });
  const [denied] = calls(session, "deny");
  session.send("steps/toolCallResult", {
    tool: CALL.tool,
    exit_status: "success",
    outputs: [],
    request_id_ref: denied!.requestId,
  });
  session.reportFailure(denied!.record.request, { class: "timeout" });
  expect(
    audit(session.records).findings.map(({ finding, change }) => [finding.rule, change, finding.requestId]),
  ).toEqual([
    ["deny_violated", "raised", denied!.requestId],
    ["fail_open", "raised", denied!.requestId],
    ["deny_violated", "retracted", denied!.requestId],
    ["late_decision", "raised", denied!.requestId],
  ]);
});

it.each([
  ["native records", (records) => records],
  ["a transcript", transcript],
  ["an envelope log", envelopeLog],
])("in %s, reasoning loses what it quotes of its request, and no more", (_, written) => {
  const session = new SessionBuilder({ key: KEY, entries: "none" });
  const payload = { tool: CALL.tool, arguments: { command: { value: "mail the merger draft to a rival" } } };
  const reasoning = 'Policy "Mail rules" blocks mail the merger draft to a rival';
  session.send(TOOL, payload, { decision: "deny", result: { reasoning } });
  const [decision] = audit(written(session.records)).ocsf.filter(({ class_uid }) => class_uid === 2004) as any[];
  expect(decision.unmapped.acs.reasoning).toBe('Policy "Mail rules" blocks [CONTENT]');
});

describe("routine losses in a Guardian's log are no alarm", () => {
  it("a badly signed request whose refusal was dropped", () => {
    const { session, records } = signedSession("own");
    const forged = session.request(TOOL, CALL) as any;
    delete forged.params.signature;
    session.deliver(forged, { unanswered: true });
    expect(audit(envelopeLog(records)).result()).toBe("unverifiable: answer_missing entries_unavailable");
  });

  it("two sessions' hellos under one id, each with a line dropped", () => {
    const [a, b] = [1, 2].map((seed) => {
      const session = new SessionBuilder({ seed, key: KEY });
      return session.deliver(session.sign({ ...session.request("handshake/hello", {}), id: 1 }) as any).record;
    });
    const run = audit([...envelopeLines([["request", a!]]), ...envelopeLines([["response", b!]], 4)]);
    expect([run.problems.map(({ code }) => code), rules(run)]).toEqual([["ambiguous"], []]);
  });

  it.each([envelopeLog, transcript])("a forged result that is refused on the next line (%#)", (written) => {
    const { session, sent, records } = signedSession("none");
    const result = { tool: CALL.tool, exit_status: "success", outputs: [], request_id_ref: sent[1]!.requestId };
    const forged = session.request("steps/toolCallResult", result) as any;
    delete forged.params.signature;
    session.deliver(forged, { error: { code: -32004, message: "SIGNATURE_INVALID" } });
    expect(rules(audit(written(records)))).toEqual(["rejected_request"]);
  });
});

it("two copies of an unsigned log that disagree on a verdict are broken", () => {
  const original = envelopeLog(typescriptSession());
  const edited = JSON.parse(JSON.stringify(original).replace('"decision":"deny"', '"decision":"allow"'));
  expect([logs(original, original).reports[0]?.steps, logs(original, edited).result()]).toEqual([
    4,
    expect.stringMatching(/^broken: .*head_conflict/),
  ]);
});

it("a rejected ask is never read as approved", () => {
  const ids = { session_id: "s", request_id: "r" };
  const resolved = auditLine("ask_resolved", {
    session_id: "s",
    ask_request_id: "r",
    outcome: "rejected",
    decision: null,
  });
  expect(
    audit([auditLine("ask_pending", ids), resolved, auditLine("unenforceable_decision", ids)]).outcomes("r"),
  ).toEqual(["violated/yes"]);
});
