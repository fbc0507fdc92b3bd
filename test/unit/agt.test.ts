import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { agtAudit } from "../../src/decode/agt.js";
import { LOG_SESSION } from "../../src/model/testimony.js";

function records(name: string): any[] {
  const text = readFileSync(new URL(`../fixtures/agt/${name}`, import.meta.url), "utf8");
  return name.endsWith(".jsonl")
    ? text
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line))
    : [JSON.parse(text)].flat();
}
const statements = (name: string) => records(name).flatMap((record) => agtAudit.decode(record));
const decodeOne = (record) => agtAudit.decode(record)[0];
const brief = ({ method, tool, step, note, result }) =>
  note ? [note.name, note.detail] : [method, tool, step.answer.decision?.decision, step.answer.dialect.verdict, result];

const TOOL = "steps/toolCallRequest";
const PYTHON_FORMS = ["python-file-sink.jsonl", "python-stdout.jsonl", "python-export.json", "python-cloudevents.json"];

describe("logs written by the real packages", () => {
  test.each(["npm-export.json", "python-govern.json", ...PYTHON_FORMS])("%s is one chain with no content", (name) => {
    expect(records(name).every(agtAudit.recognises)).toBe(true);
    const all = statements(name);
    expect(all.length).toBeGreaterThanOrEqual(5);
    for (const [index, { sessionId, entry, time }] of all.entries()) {
      expect(sessionId).toBe(LOG_SESSION);
      expect(entry).toMatchObject({ hash: "matches", from: all[index - 1]?.entry.to ?? "" });
      expect(time).toBeTypeOf("number");
    }
    expect(JSON.stringify(records(name))).toContain("CANARY");
    expect(JSON.stringify(all)).not.toContain("CANARY");
  });

  test("npm verdicts", () => {
    expect(statements("npm-export.json").map(brief)).toEqual([
      [TOOL, "data.read", "allow", "allow", undefined],
      [TOOL, "data.export", "ask", "review", undefined],
      [TOOL, "shell.exec", "deny", "deny", undefined],
      ["agt/llm_inference", "framework.llm_inference.summarise", "allow", "allow", undefined],
      [TOOL, undefined, "deny", "deny", undefined],
    ]);
  });

  test("govern() verdicts", () => {
    const all = statements("python-govern.json");
    expect(all.map(brief)).toEqual([
      [TOOL, "read", "allow", "allow", undefined],
      [TOOL, "delete", "deny", "deny", "blocked"],
      [TOOL, "export", "allow", "warn", "blocked"],
      ["approval_decision", "rejected"],
      [TOOL, "pay", "deny", "deny", "blocked"],
      [TOOL, undefined, "allow", "allow", undefined],
    ]);
    expect(all[1].step.answer.decision.policy_references).toEqual([{ rule_id: "no-delete" }]);
  });

  test.each([...PYTHON_FORMS, "python-stdout-unchained.jsonl"])("%s gives the same verdicts", (name) => {
    expect(statements(name).map(brief)).toEqual([
      [TOOL, "search", "allow", "start", undefined],
      ["tool_invocation", "success"],
      [TOOL, "shell", "deny", "denied", "blocked"],
      ["steps/userMessage", undefined, "deny", "deny", "blocked"],
      [TOOL, "transfer", "ask", "require_approval", undefined],
    ]);
  });

  test("entries with no hashes claim no chain, and an export after eviction claims no start", () => {
    expect(statements("python-stdout-unchained.jsonl")[0]).toMatchObject({
      sessionId: "agt:did:example:report-agent",
      entry: undefined,
    });
    expect(statements("npm-evicted.json")[0].entry).toMatchObject({
      hash: "matches",
      from: expect.stringMatching(/./),
    });
  });

  test("an honest entry whose text cannot be rebuilt is unknown", () => {
    expect(statements("python-lossy.jsonl").map(({ entry }) => entry.hash)).toEqual(["unknown", "unknown", "unknown"]);
  });
});

describe("edits", () => {
  const CORE = ["entry_id", "event_type", "agent_did", "action", "resource", "data", "outcome", "previous_hash"];
  test.each([
    ["npm-export.json", ["timestamp", "agentId", "action", "decision", "previousHash", "hash"]],
    ["python-stdout.jsonl", [...CORE, "entry_hash"]],
    ["python-file-sink.jsonl", [...CORE, "timestamp", "policy_decision", "matched_rule", "session_id", "content_hash"]],
  ])("%s: each covered member", (name, members) => {
    for (const record of records(name)) {
      for (const member of members) expect(decodeOne({ ...record, [member]: "x" }).entry.hash, member).toBe("differs");
    }
  });

  test("a changed number differs once every spelling has been tried", () => {
    const record = records("python-stdout.jsonl")[4];
    record.data.numbers[1] = 3;
    expect(decodeOne(record).entry.hash).toBe("differs");
  });

  test("the member that the hash leaves out cannot turn a denial into an allow", () => {
    const { entry, step } = decodeOne({ ...records("python-stdout.jsonl")[3], policy_decision: "allow" });
    expect([entry.hash, step.answer.decision.decision]).toEqual(["matches", "deny"]);
  });

  test("an edited CloudEvent never matches", () => {
    const event = records("python-cloudevents.json")[2];
    event.data.outcome = "success";
    expect(decodeOne(event).entry.hash).toBe("unknown");
  });

  test("no value in any member makes the decoder throw", () => {
    const samples = ["npm-export.json", ...PYTHON_FORMS].flatMap(records);
    fc.assert(
      fc.property(fc.constantFrom(...samples), fc.nat(), fc.jsonValue(), (sample, index, value) => {
        const members = Object.keys(sample);
        expect(agtAudit.decode({ ...sample, [members[index % members.length]]: value })).toBeInstanceOf(Array);
      }),
      { numRuns: 1000 },
    );
  });
});
