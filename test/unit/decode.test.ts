import { describe, expect, it } from "vitest";
import { TOOL_CALL_REQUEST } from "../../src/acs/protocol.js";
import { classOfCause } from "../../src/decode/causes.js";
import { decode } from "../../src/decode/decode.js";
import type { ExchangeRecord } from "../../src/simulate/records.js";
import { Audit, audit, call, scripted, transcript } from "../support/audit.js";

const records = scripted(call, { entries: "none" }).records as ExchangeRecord[];
const { request, response } = records[2] as ExchangeRecord;
const id = request.params.request_id;
const withParams = (params: object) => ({ request: { ...request, params: { ...request.params, ...params } } });
const codes = (run: Audit) => run.problems.map(({ code }) => code);

describe("a record that cannot be read", () => {
  it.each([
    ["half a line", '{"request": {"secret-word', "not_json"],
    ["deep nesting", "[".repeat(600), "too_deep"],
    ["too many bytes", Buffer.alloc(17 * 1024 * 1024), "oversize"],
    ["other JSON", { a: 1 }, "unknown_format"],
    ["an empty list", [], "unknown_format"],
    ["a request that is no object", { request: "secret-word" }, "unknown_format"],
    ["an empty request line", { dir: "req", envelope: null }, "unknown_format"],
    ["no session", withParams({ metadata: {} }), "no_session"],
    ["a NUL in the session id", withParams({ metadata: { session_id: "secret-word\0" } }), "unusable_id"],
    ["a session id of 3,000 characters", withParams({ metadata: { session_id: "x".repeat(3000) } }), "unusable_id"],
    ["a lone surrogate in a report's id", { session_id: "\ud800", failure: {} }, "unusable_id"],
    ["an answer to nothing", { dir: "resp", envelope: response }, "unpaired"],
    ["a withdrawal of nothing", { dir: "resp", envelope: null, discards: id }, "unpaired"],
  ])("with %s is set aside, and later ones are read", (_, bad, code) => {
    const run = audit([bad, ...records]);
    expect([codes(run), run.result()]).toEqual([[code], "verified"]);
    expect(run.problems[0]?.reason).not.toContain("secret-word");
  });
});

describe("a transcript's answer line", () => {
  const late = { envelope: response, cause: "decision_timeout" };
  it.each([
    ["as usual", [{ envelope: response }], undefined, "verified"],
    ["with no envelope", [{ envelope: null, cause: "transport_failure" }], "unreachable", "incomplete: answer_missing"],
    [
      "with a body that is not JSON-RPC",
      [{ envelope: { detail: "" }, cause: "http_429_error" }],
      "guardian_error",
      "incomplete: answer_missing",
    ],
    ["too late", [late], "timeout", "verified"],
    ["withdrawn", [{ envelope: response }, { ...late, envelope: null, discards: id }], "timeout", "verified"],
  ])("%s", (_, lines, failure, expected) => {
    const run = audit(
      transcript(records).toSpliced(5, 1, ...lines.map((line) => JSON.parse(JSON.stringify({ dir: "resp", ...line })))),
    );
    expect([run.result(), run.outcomes(id), codes(run), run.exportFaults]).toEqual([
      expected,
      [failure ? "failed_closed/no" : "decided/unknown"],
      [],
      [],
    ]);
    expect(run.rows.find(({ requestId }) => requestId === id)?.failure?.class).toBe(failure);
  });

  it.each([
    ["handshake_timeout", "timeout"],
    ["malformed_response", "malformed_response"],
    ["response_signature_invalid", "signature_invalid"],
    ["signature_invalid_response", "guardian_error"],
    ["envelope_not_signable", "observed_agent_error"],
    ["something_new", "other"],
  ])("with the cause %s is of class %s", (cause, expected) => expect(classOfCause(cause)).toBe(expected));
});

describe("a batch", () => {
  const many = scripted((session) => Array.from({ length: 1500 }, () => call(session)), { entries: "none" })
    .records as ExchangeRecord[];
  const [requests, responses] = [many.map((one) => one.request), many.map((one) => one.response)];

  it("is paired however large", () => {
    expect(audit([{ request: requests, response: responses.toReversed() }]).result()).toBe("verified");
    expect(
      audit([
        { dir: "req", envelope: requests },
        { dir: "resp", envelope: responses },
      ]).result(),
    ).toBe("verified");
  });

  it("is refused whole by one error", () => {
    const run = audit([{ request: requests.slice(0, 3), response: { id: null, error: { code: -32600 } } }]);
    expect(run.rows.map(({ outcome }) => outcome)).toEqual(["rejected", "rejected", "rejected"]);
  });

  it("keeps its readable members", () => {
    const run = audit([{ request: [request, 7], response: [response] }]);
    expect([codes(run), run.outcomes(id)]).toEqual([["unknown_format"], ["decided/unknown"]]);
  });
});

it("maps a message that breaks the schema, and notes that", () => {
  const run = audit(
    scripted((session) => session.send(TOOL_CALL_REQUEST, { tool: { name: "sh\0" }, arguments: 7 })).records,
  );
  expect([run.result(), run.reports[0]?.notes]).toEqual(["verified", ["1 of its exchanges break the ACS schema."]]);
  expect(run.spans.map(({ attributes }) => attributes["gen_ai.tool.name"])).toContain("sh\uFFFD");
});

it("keeps equal failure reports with no request id apart", () => {
  const report = {
    session_id: "s",
    failure: { class: "timeout", posture: "fail_open", reported_by: "observed_agent" },
  };
  expect(new Audit().take([report, report]).finish().reports[0]?.outcomes).toEqual({ failed_open: 2 });
});

it("refuses an ACS message with more values than can be made canonical in bounded memory", () => {
  const record = (values: number) =>
    Buffer.from(JSON.stringify({ request: { jsonrpc: "2.0", params: { payload: Array(values).fill(0) } } }));
  expect(decode({ bytes: record(399_000) }).messages).toMatchObject([{ kind: "exchange" }]);
  expect(decode({ bytes: record(400_001) }).messages).toMatchObject([{ problem: { code: "too_dense" } }]);
});
