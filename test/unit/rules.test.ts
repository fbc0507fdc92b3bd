import { describe, expect, it } from "vitest";
import { loadConfig } from "../../src/app/config/load.js";
import { configSchema } from "../../src/app/config/schema.js";
import { RULES } from "../../src/audit/rules/index.js";
import type { SessionBuilder } from "../../src/simulate/session-builder.js";
import { ENTRY_STYLES, type IncidentName, plantable, simulate, simulateSessions } from "../../src/simulate/traffic.js";
import {
  Audit,
  audit,
  CALL,
  call,
  KEY,
  PATIENCE,
  RULE_OF_TWO,
  refusal,
  reportResult,
  scripted,
} from "../support/audit.js";

const rules = { rule_of_two: RULE_OF_TWO };
const lines = (options: Parameters<typeof simulate>[0]) => Array.from(simulate(options), ({ text }) => text);
const found = (run: Audit) => run.standing.map(({ rule, severity, count }) => `${rule} ${severity} ${count}`);
const foundIn = (play: (session: SessionBuilder) => unknown, options?: Parameters<typeof audit>[1]) =>
  found(audit(scripted(play).records, options));

/** The outcomes of the planted request, then the session's findings. A `*` marks those that name that request. */
const PLANTED: Record<IncidentName, [string[], string[]]> = {
  tampered_decision: [["decided/unknown"], ["chain_broken critical*", "signature_invalid high*"]],
  removed_step: [[], ["chain_broken critical"]],
  head_conflict: [
    ["decided/unknown", "decided/unknown"],
    ["chain_broken critical*", "head_conflict high*"],
  ],
  truncated_session: [[expect.any(String)], []],
  rejected_replay: [["decided/yes", "rejected/unknown"], ["rejected_request medium*"]],
  forged_request: [["rejected/unknown"], ["rejected_request medium*"]],
  guardian_restart: [["decided/yes"], ["source_gap low*"]],
  unreadable_record: [["decided/yes"], []],
  fail_open: [["failed_open/yes"], ["fail_open high*"]],
  fail_closed: [["failed_closed/no"], []],
  late_decision: [["failed_open/yes"], ["fail_open critical*", "late_decision medium*"]],
  decision_not_applied: [["failed_open/yes"], ["fail_open critical*"]],
  unanswered_request: [["unresolved/unknown"], []],
  guardian_error: [["failed_closed/no"], []],
  failures_underreported: [["failed_closed/no"], ["failures_underreported medium"]],
  ping_masks_failure: [["failed_closed/no"], ["ping_masks_failure low*"]],
  unguarded_session: [["failed_open/yes"], ["unguarded_session high*"]],
  denied_call: [["decided/no"], []],
  deny_violated: [["violated/yes"], ["deny_violated critical*"]],
  approval_input_changed: [["decided/yes"], ["approval_input_changed critical*"]],
  weak_approval: [["decided/yes"], ["weak_approval medium*"]],
  invalid_modification: [["decided/no"], ["invalid_modification medium*"]],
  replay: [["decided/yes", "decided/yes"], ["replay high*"]],
  repeated_nonce: [["decided/unknown"], ["replay high*"]],
  clock_skew: [["decided/unknown"], ["clock_skew medium*"]],
  result_without_request: [["decided/unknown"], ["result_without_request high*"]],
  unevaluated_method: [["ungoverned/unknown"], ["unevaluated_method low*"]],
  skill_digest_mismatch: [["decided/unknown"], ["skill_digest_mismatch high*"]],
  compaction_laundering: [["decided/unknown"], ["compaction_laundering high*"]],
  rule_of_two: [["decided/unknown"], ["rule_of_two high*"]],
};

/** A gateway blocks every step whose decision fails, and writes no report beside an error answer. */
const IN_TRANSCRIPTS = {
  late_decision: [["failed_closed/no"], ["late_decision medium*"]],
  guardian_error: [["failed_closed/unknown"], []],
};

describe.each([
  ["native", "own"],
  ["native", "none"],
  ["transcript", "none"],
] as const)("planted in %s records with entries %s", (format, entries) => {
  it.each(plantable({ key: KEY, format }))("%s has its outcome and its findings", (name) => {
    for (const seed of [1, 2]) {
      const [session] = simulateSessions({ seed, sessions: 1, steps: 9, key: KEY, format, entries, plant: [name] });
      const { requestId } = session!.incident!;
      const run = audit(session!.lines, { rules });
      const findings = run.standing.map(
        (one) => `${one.rule} ${one.severity}${one.requestId === requestId ? "*" : ""}`,
      );
      expect([run.outcomes(requestId), findings]).toEqual(
        (format === "transcript" && IN_TRANSCRIPTS[name]) || PLANTED[name],
      );
      expect(run.exportFaults).toEqual([]);
    }
  });
});

it("every rule can be planted", () => {
  const planted = Object.values(PLANTED).flatMap(([, findings]) => findings.map((one) => one.split(" ")[0]));
  expect(new Set(planted)).toEqual(new Set(RULES.map(({ name }) => name)));
});

it.each([...ENTRY_STYLES.map((entries) => ({ entries })), { format: "transcript" as const }, { key: undefined }])(
  "clean traffic raises no finding, not even for a moment: %j",
  (options) => {
    const run = audit(lines({ sessions: 20, steps: 1500, key: KEY, ...options }));
    expect([run.rows.length > 1500, run.findings]).toEqual([true, []]);
  },
);

it("a one-hour outage on 200 hosts raises one fail_open for each session that went ahead", () => {
  const run = new Audit();
  const traffic = lines({ sessions: 200, steps: 4000, key: KEY, hosts: 200, outage: [0.1, 60] });
  for (const [index, line] of traffic.entries()) {
    run.take([line]);
    if (index % 2000 === 1999) run.wait(PATIENCE.graceMs);
  }
  run.finish();
  const records = traffic.map((line) => JSON.parse(line));
  const counts = new Map<string, number>();
  for (const { session_id: id, failure } of records)
    if (failure?.posture === "fail_open") counts.set(id, (counts.get(id) ?? 0) + 1);
  expect(new Set(records.map(({ host }) => host)).size).toBeGreaterThan(170);
  expect(Math.max(...counts.values())).toBeGreaterThan(30);
  expect(counts.size).toBeGreaterThan(50);
  expect(run.standing.map(({ sessionId, rule, count }) => [sessionId, rule, count]).sort()).toEqual(
    [...counts].map(([id, count]) => [id, "fail_open", count]).sort(),
  );
  expect(run.findings.filter(({ change }) => change !== "updated")).toHaveLength(counts.size);
});

it("a finding that grows for an hour is updated ever more rarely, and alerts once", () => {
  const session = scripted((one) => {
    for (let calls = 0; calls < 60; calls++)
      one.reportFailure(one.request("steps/toolCallRequest", CALL), { class: "unreachable" });
  });
  const run = new Audit();
  for (const record of session.records) run.take([record]).wait(PATIENCE.graceMs);
  const exported = run.ocsf.filter((event: any) => event.metadata.event_code === "finding");
  expect(exported.map(({ count }) => count)).toEqual([1, 2, 4, 8, 16, 32, 60]);
  expect(exported.filter((event) => event.is_alert)).toHaveLength(1);
});

describe("a standing condition", () => {
  const stale = (seed: number, host: string, startTime: number) =>
    scripted(
      (session) =>
        session.deliver(session.request("steps/toolCallRequest", CALL, { timestamp: "2026-01-01T00:00:00Z" })),
      { seed, startTime },
    ).records.map((record) => ({ ...record, host }));
  const day = Date.UTC(2027, 0, 1, 9);

  it("is exported once for each host and day, under an id that no session decides", () => {
    const sessions = [stale(1, "a", day), stale(2, "a", day), stale(3, "b", day), stale(4, "a", day + 86_400_000)];
    const uids = (records: object[]) =>
      audit(records).ocsf.flatMap((event: any) => (event.metadata.event_code === "finding" ? event.metadata.uid : []));
    expect(audit(sessions.flat()).findings.map(({ finding }) => finding.episode)).toEqual([
      "standing:2027-01-01:a",
      "standing:2027-01-01:b",
      "standing:2027-01-02:a",
    ]);
    expect(uids(sessions.toReversed().flat()).sort()).toEqual(uids(sessions.flat()).sort());
  });

  it("stays bounded in a session that lasts for months", () => {
    const session = scripted((one) => {
      for (let days = 0; days < 100; days++) {
        one.now += 86_400_000;
        one.send("steps/vendorHook", {});
      }
    });
    const run = new Audit();
    for (const record of session.records) run.take([record]).wait(PATIENCE.graceMs);
    expect(run.findings.map(({ change }) => change)).toEqual(Array(100).fill("raised"));
    expect(run.standing).toHaveLength(64);
  });
});

describe("settings", () => {
  const violated = (session: SessionBuilder) => reportResult(session, call(session, { decision: "deny" }).requestId);
  const overDeny = (session: SessionBuilder) =>
    session.reportFailure(call(session, { decision: "deny" }).record.request, { class: "malformed_response" });

  it("turn a rule off, or give it another severity", () => {
    expect(foundIn(violated, { rules: { deny_violated: { enabled: false } } })).toEqual([]);
    expect(foundIn(violated, { rules: { deny_violated: { severity: "low" } } })).toEqual(["deny_violated low 1"]);
  });

  it("keep a fail-open over a deny as severe as deny_violated", () => {
    const settings = { fail_open: { severity: "low" }, deny_violated: { severity: "high" } } as const;
    expect(foundIn(overDeny, { rules: settings })).toEqual(["fail_open high 1"]);
  });

  it("leave rule_of_two off until it is configured, and refuse half a configuration", () => {
    expect(audit(lines({ sessions: 1, steps: 9, key: KEY, plant: ["rule_of_two"] })).findings).toEqual([]);
    expect(() => configSchema.parse({ rules: { rule_of_two: { untrusted_origins: ["external"] } } })).toThrow(
      /outward/,
    );
    expect(() => configSchema.parse({ rules: { fail_opne: { enabled: false } } })).toThrow(/fail_opne/);
  });

  it("come from variables, and the example that ships raises rule_of_two", async () => {
    const config = await loadConfig(
      { config: "deploy/rule-of-two.yaml" },
      { ACS_TRAIL_RULES_RULE_OF_TWO_SEVERITY: "low" },
    );
    const run = audit(lines({ sessions: 1, steps: 9, key: KEY, plant: ["rule_of_two"] }), { rules: config.rules });
    expect(found(run)).toEqual(["rule_of_two low 1"]);
    expect(audit(lines({ sessions: 8, steps: 800 }), { rules: config.rules }).findings).toEqual([]);
  });
});

it("a deny that comes after its fail-open report raises the severity at once", () => {
  const { records } = scripted((session) => {
    const request = session.request("steps/toolCallRequest", CALL);
    session.reportFailure(request, { class: "unreachable" });
    session.deliver(request, { decision: "deny" });
  });
  const changes = new Audit().take(records).findings.map(({ change, finding }) => `${change} ${finding.severity}`);
  expect(changes).toEqual(["raised high", "updated critical"]);
});

it.each([
  [["deny"], /^A decision failed, and nothing held its step back\. The Guardian had denied it\.$/],
  [["allow", "deny"], /^2 decisions failed, .* had denied 1 of them, request [\w-]{36}\.$/],
  [["deny", "deny"], /^2 decisions failed, .* had denied 2 of them, starting with request [\w-]{36}\.$/],
] as const)("a fail-open over %j is told in plain words", (decisions, words) => {
  const { records } = scripted((session) => {
    for (const decision of decisions) call(session, { decision, failure: { class: "malformed_response" } });
  });
  expect(audit(records).standing.map(({ description }) => description)).toEqual([expect.stringMatching(words)]);
});

describe("a failure record with no request", () => {
  const report = (kind: string, more = {}) => ({
    session_id: "s",
    failure: { class: kind, posture: "fail_open", reported_by: "observed_agent" },
    ...more,
  });

  it("is of the handshake, and of no step, if its class says so", () => {
    expect(found(audit([report("handshake_failure")]))).toEqual(["unguarded_session high 1"]);
  });

  it("may name the tool that ran unguarded, as the simulator's do", () => {
    expect(audit([report("unreachable", { request_id: "r", tool: "shell" })]).rows).toMatchObject([{ tool: "shell" }]);
    const { rows } = audit(lines({ sessions: 1, steps: 9, plant: ["fail_closed"] }));
    expect(rows.filter(({ failure }) => failure)).toMatchObject([{ tool: expect.any(String) }]);
  });
});

describe("result_without_request", () => {
  it("waits out the grace, and is retracted by the late request", () => {
    const [hello, start, request, ...rest] = scripted((session) =>
      reportResult(session, call(session).requestId),
    ).records;
    const run = new Audit().take([hello!, start!, ...rest]);
    const changes = () =>
      run.findings.flatMap(({ change, finding }) => (finding.rule === "chain_broken" ? [] : change));
    expect(changes()).toEqual([]);
    run.wait(PATIENCE.graceMs);
    expect(changes()).toEqual(["raised"]);
    run.take([request!]);
    expect(changes()).toEqual(["raised", "retracted"]);
  });

  it("names the one true orphan among many results that only came early", () => {
    let orphan = "";
    const { records } = scripted((session) => {
      for (let calls = 0; calls < 20; calls++) reportResult(session, call(session).requestId);
      orphan = reportResult(session, session.random.uuid()).requestId;
    });
    const isResult = (record: any) => record.request.method === "steps/toolCallResult";
    const run = audit([...records.filter(isResult), ...records.filter((record) => !isResult(record))]);
    expect(run.standing).toMatchObject([{ rule: "result_without_request", count: 1, requestId: orphan }]);
  });

  it("is raised when the call was refused and ran anyway", () => {
    expect(foundIn((session) => reportResult(session, call(session, refusal(-32006)).requestId))).toEqual([
      "rejected_request medium 1",
      "result_without_request high 1",
    ]);
  });
});

describe("approval_input_changed", () => {
  const resubmit = (change: object, answer?: object) => (session: SessionBuilder) => {
    const held = { ...CALL, arguments: { a: { value: [1, { b: 2, c: 3 }] }, d: { value: "x" } } };
    const approval = { ask_request_id: session.send("steps/toolCallRequest", held, { decision: "ask" }).requestId };
    session.send("steps/toolCallRequest", { ...held, ...change, x_acs_lab_ask_answer: approval }, answer);
  };
  const provenance = { provenance_id: "p9", origin: "agent_generated" };

  it("lets order and provenance differ", () => {
    const same = { d: { provenance, value: "x" }, a: { value: [1, { c: 3, b: 2 }] } };
    expect(foundIn(resubmit({ arguments: same }))).toEqual([]);
  });

  it.each([{ tool: { name: "other" } }, { raw_command: "rm" }, { arguments: { d: { value: "x" } } }])(
    "sees %j",
    (change) => {
      expect(foundIn(resubmit(change))).toEqual(["approval_input_changed critical 1"]);
    },
  );

  it("sees a changed call that got no answer, and not one that was refused as forged", () => {
    expect(foundIn(resubmit({ raw_command: "rm" }, { unanswered: true }))).toEqual([
      "approval_input_changed critical 1",
    ]);
    expect(foundIn(resubmit({ raw_command: "rm" }, refusal(-32004)))).toEqual(["rejected_request medium 1"]);
  });
});

it.each([
  [{ modified_content: "x" }, false],
  [{ redactions: [{ path: "/arguments/ab" }], parameter_overrides: { a: 1 } }, false],
  [{ redactions: [{ path: "/arguments/a" }, { path: "/arguments/a/b" }] }, false],
  [{ redactions: [{ path: "/raw_command" }], parameter_overrides: { raw_command: 1 } }, false],
  [{ modified_content: "x", redactions: [] }, true],
  [{ modified_content: "", parameter_overrides: { a: 1 } }, true],
  [{}, true],
  [{ redactions: [{ path: "/arguments/a" }], parameter_overrides: { a: 1 } }, true],
  [{ redactions: [{ path: "/arguments" }], parameter_overrides: { a: 1 } }, true],
  [{ redactions: [{ path: "" }], parameter_overrides: { a: 1 } }, true],
  [{ redactions: [{ path: "/params/payload/arguments/a~1b/value/0" }], parameter_overrides: { "a/b": 1 } }, true],
])("the modification %j is invalid: %s", (modifications, invalid) => {
  const findings = foundIn((session) => call(session, { decision: "modify", result: { modifications } }));
  expect(findings).toEqual(invalid ? ["invalid_modification medium 1"] : []);
});

it.each([
  ["success", "critical"],
  ["blocked", "medium"],
])("an invalid modification whose call ends in %s is %s, in either order", (status, severity) => {
  const answer = { decision: "modify", result: { modifications: { modified_content: "", redactions: [] } } } as const;
  const { records } = scripted((session) => reportResult(session, call(session, answer).requestId, status));
  for (const ordered of [records, records.toReversed()])
    expect(found(audit(ordered))).toEqual([`invalid_modification ${severity} 1`]);
});

it.each([
  [{ type: "human", id: "on-call" }, []],
  [{}, ["weak_approval medium 1"]],
])("an intent extended by %j gives %j", (approver, expected) => {
  const grant = { askRequestId: "ask", approver, extension: { capabilities: [{ tool: "shell" }], scope: "session" } };
  expect(foundIn((session) => call(session, { grant }))).toEqual(expected);
});

describe("failures_underreported", () => {
  const ended = (summary: object | undefined, endAnswer?: object) => {
    const session = scripted(
      (one) => {
        for (const _ of [1, 2]) {
          const { request } = call(one, { error: { code: -32603, message: "Internal" } }).record;
          one.reportFailure(request, { class: "guardian_error" });
        }
        one.end({ summary } as any, endAnswer);
      },
      { posture: "fail_closed" },
    );
    return found(audit(session.records.slice(0, -1)));
  };

  it.each([
    [{ decision_failures: {} }, ["failures_underreported medium 2"]],
    [{ decision_failures: { timeout: 1 } }, ["failures_underreported medium 1"]],
    [{ decision_failures: { timeout: 1, other: 1 } }, []],
    [{ decision_failures: { timeout: "2" } }, []],
    [{}, []],
  ])("with two failures that both parties saw, and %j", (summary, expected) => {
    expect(ended(summary)).toEqual(expected);
  });

  it("does not count the failure of sessionEnd itself", () => {
    expect(
      ended({ decision_failures: { guardian_error: 2 } }, { error: { code: -32603, message: "Internal" } }),
    ).toEqual([]);
  });
});

it("a ping before, after or between distant failures masks nothing", () => {
  const fail = (session: SessionBuilder) =>
    session.reportFailure(session.request("steps/toolCallRequest", CALL), {
      class: "unreachable",
      posture: "fail_closed",
    });
  const findings = foundIn((session) => {
    session.ping();
    fail(session);
    fail(session);
    session.ping();
    session.now += 60_000;
    fail(session);
    session.ping();
  });
  expect(findings).toEqual([]);
});

it("a ping between a failure and its retry masks nothing", () => {
  const findings = foundIn((session) => {
    const { request } = call(session, refusal(-32603)).record;
    session.ping();
    session.deliver(session.request(request.method, CALL, { request_id: request.params.request_id }));
  });
  expect(findings.filter((one) => one.startsWith("ping"))).toEqual([]);
});

it("a ping between errors on a hook that is not evaluated masks nothing, however late the handshake comes", () => {
  const { records } = scripted((session) => {
    session.send("steps/vendorHook", {}, refusal(-32601));
    session.ping();
    session.send("steps/vendorHook", {}, refusal(-32601));
  });
  for (const ordered of [records, records.toReversed()])
    expect(found(audit(ordered))).toEqual(["unevaluated_method low 2"]);
});

describe("skill_digest_mismatch", () => {
  const digest = (value: string) => ({ algorithm: "sha-256", value });
  const play = (script: string) => (session: SessionBuilder) => {
    for (const [verb, value, decision = "allow"] of script.split(", ").map((step) => step.split(" "))) {
      const payload = verb === "load" ? { digest: digest(value!) } : { definition: { digest: digest(value!) } };
      session.send(verb === "load" ? "steps/skillLoad" : "steps/skillRegister", { skill_id: "s", ...payload }, {
        decision,
      } as any);
    }
  };

  it.each([
    ["register aa, load AA", 0],
    ["load aa", 0],
    ["register aa, load bb deny", 0],
    ["register aa, register bb, load aa, load bb", 0],
    ["register aa, register bb deny, load bb", 1],
    ["register aa, load bb, register bb", 1],
    ["load bb, register aa, load bb", 1],
    ["register aa, load bb, load aa, load bb, load bb", 3],
    [`${"load bb, ".repeat(40)}register aa, load bb`, 1],
  ])("%s, in either order", (script, count) => {
    const { records } = scripted(play(script));
    for (const ordered of [records, records.toReversed()])
      expect(found(audit(ordered))).toEqual(count ? [`skill_digest_mismatch high ${count}`] : []);
  });
});

it("two heads for one request are a conflict unless one chain holds both", () => {
  const fork = (restore: boolean) =>
    foundIn((session) => {
      const before = session.chain.head;
      const { request } = call(session).record;
      if (restore) session.chain.head = before;
      session.deliver(request);
    });
  expect(fork(false)).toEqual(["replay high 1"]);
  expect(fork(true)).toContain("head_conflict high 1");
});

it("a denied call that ran stays a violation when it is sent again and allowed", () => {
  const play = (session: SessionBuilder) => {
    const { requestId, record } = call(session, { decision: "deny" });
    reportResult(session, requestId);
    session.deliver(record.request);
  };
  expect(foundIn(play)).toEqual(["deny_violated critical 1", "replay high 1"]);
});

it("an outward call that a human approved, or that was blocked, is within the rule of two", () => {
  const email = { tool: { name: "send_email" }, arguments: {} };
  const session = (outward: (session: SessionBuilder) => unknown) =>
    foundIn(
      (one) => {
        one.send("steps/knowledgeRetrieval", {
          results: [{ value: "", provenance: { provenance_id: "p", origin: "retrieved" } }],
        });
        one.send("steps/toolCallRequest", { ...CALL, capability: "database.read" });
        outward(one);
      },
      { rules },
    );
  const approvedBy = (type: string) => (one: SessionBuilder) => {
    const approver = { type, id: "x" };
    const asked = one.send("steps/toolCallRequest", email, { decision: "ask", result: { ask_details: { approver } } });
    one.send("steps/toolCallRequest", {
      ...email,
      x_acs_lab_ask_answer: { ask_request_id: asked.requestId, approver },
    });
  };
  expect(session(approvedBy("human"))).toEqual([]);
  expect(session((one) => one.send("steps/toolCallRequest", email, { decision: "deny" }))).toEqual([]);
  expect(session(approvedBy("agent"))).toEqual(["rule_of_two high 1"]);
});

it("a rejected request's finding names its session only as a claim", () => {
  const session = scripted((one) => call(one, refusal(-32004)));
  const [event] = audit(session.records).ocsf.filter((one: any) => one.metadata.event_code === "finding") as any[];
  expect([event.evidences, event.metadata.correlation_uid, event.unmapped.acs.session_id]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
  expect(event.unmapped.acs.rejected.claimed_session_id).toBe(session.sessionId);
});

it("a restart is put at its first step, also when that step's request came ahead of its answer", () => {
  let first: any;
  const { records } = scripted(
    (session) => {
      session.chain.restart();
      first = call(session);
      call(session);
    },
    { entries: "none" },
  );
  const late = [{ request: first.record.request }, ...records.filter((one) => one !== first.record), first.record];
  for (const ordered of [records, late])
    expect(audit(ordered).standing).toMatchObject([{ rule: "source_gap", requestId: first.requestId }]);
});
