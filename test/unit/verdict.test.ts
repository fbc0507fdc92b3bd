import { hash } from "node:crypto";
import { ml_dsa65 } from "@noble/post-quantum/ml-dsa.js";
import { describe, expect, it } from "vitest";
import { canonical } from "../../src/acs/canonical.js";
import { entryContent, entryHash } from "../../src/acs/chain.js";
import { asObject, type JsonObject } from "../../src/acs/json.js";
import { SUBAGENT_STOP, TOOL_CALL_REQUEST } from "../../src/acs/protocol.js";
import { parseGuardianKeys } from "../../src/audit/check/guardian-keys.js";
import type { ExchangeRecord } from "../../src/simulate/records.js";
import type { SessionBuilder, SessionOptions } from "../../src/simulate/session-builder.js";
import { Audit, audit, CALL, call, KEYS, scripted, transcript } from "../support/audit.js";

type Five = [ExchangeRecord, ExchangeRecord, ExchangeRecord, ExchangeRecord, ExchangeRecord];
const twoCalls = (options?: SessionOptions) => scripted((session) => [call(session), call(session)], options);
const five = (options?: SessionOptions) => twoCalls(options).records as Five;
const resultOf = ({ response }: ExchangeRecord) => asObject(response?.result);
const entryOf = ({ entries }: ExchangeRecord) => asObject(entries?.[0]);
const without = ({ signature: _, ...rest }: JsonObject) => rest;

function resign(session: SessionBuilder, record: ExchangeRecord, change: JsonObject): ExchangeRecord {
  return { ...record, response: session.sign({ ...record.response, result: { ...resultOf(record), ...change } }) };
}

describe("faults", () => {
  const cases: [string, string, (list: Five, session: SessionBuilder) => unknown, SessionOptions?][] = [
    [
      "a changed decision",
      "broken: signature_invalid",
      (list) => Object.assign(resultOf(list[2]), { decision: "deny" }),
    ],
    ["a stripped signature", "broken: signature_missing", (list) => delete resultOf(list[2]).signature],
    [
      "an answer to another request",
      "broken: binding_mismatch",
      (list, session) => list.splice(2, 1, resign(session, list[2], { request_id: "other" })),
    ],
    [
      "a request signed again after a change",
      "broken: request_hash_mismatch",
      (list, session) =>
        Object.assign(list[2], {
          request: session.sign({ ...list[2].request, params: { ...list[2].request.params, nonce: "n" } }),
        }),
    ],
    ["a changed entry", "broken: entry_hash_mismatch", (list) => Object.assign(entryOf(list[2]), { entry_id: "x" })],
    [
      "a last entry hashed again",
      "broken: head_mismatch",
      (list) => {
        const entry = Object.assign(entryOf(list[4]), { entry_id: "x" });
        entry.entry_hash = entryHash(entryContent(entry), String(entry.previous_hash));
      },
    ],
    ["an entry given twice", "broken: entry_mismatch link_mismatch", (list) => list[2].entries?.push(entryOf(list[2]))],
    [
      "two answers with one head",
      "broken: head_conflict",
      (list, session) => list.push(resign(session, list[2], { decision: "deny" })),
    ],
    ["a removed step", "broken: step_missing", (list) => list.splice(2, 1)],
    ["no start", "incomplete: start_missing", (list) => list.splice(1, 1)],
    ["no end", "incomplete: end_missing", (list) => list.pop()],
    ["no answer", "incomplete: answer_missing", (list) => delete list[2].response],
    [
      "the ServerHello in place of a decision under the same JSON-RPC id",
      "incomplete: answer_missing",
      (list, session) =>
        Object.assign(list[2], { response: session.sign({ ...list[0].response, id: list[2].request.id ?? null }) }),
    ],
    ["an unsigned ServerHello", "unverifiable: answer_unsigned", (list) => delete resultOf(list[0]).signature],
    [
      "the same from the Python Guardian",
      "broken: signature_missing",
      (list) => delete resultOf(list[0]).signature,
      { entries: "recipe" },
    ],
    [
      "no heads",
      "unverifiable: no_heads unsigned",
      (list) => list.map((one) => [delete one.entries, delete resultOf(one).chain_hash]),
      { key: undefined },
    ],
    [
      "a failure report alone",
      "unverifiable: no_exchanges",
      (list, session) => {
        session.reportFailure(list[2].request, { class: "timeout" });
        list.splice(0, 5);
      },
    ],
  ];
  it.each(cases)("%s is %s", (_, expected, edit, options) => {
    const session = twoCalls(options);
    edit(session.records as Five, session);
    expect(audit(session.records).result()).toBe(expected);
  });

  it("depend on the keys and the policy", () => {
    const unsigned = five({ key: undefined });
    expect(audit(five(), { keys: {} }).result()).toBe("unverifiable: signature_unchecked");
    expect(audit(unsigned).result()).toBe("unverifiable: unsigned");
    expect(audit(unsigned, { policy: { requireSignatures: true } }).result()).toBe("broken: signature_missing");
  });

  it("include the order of a transcript, but not of native records", () => {
    const [hello, start, first, second, end] = five({ entries: "none" });
    expect(audit(transcript([hello, start, second, first, end])).result()).toBe("broken: out_of_order");
    expect(audit([hello, start, second, first, end]).result()).toBe("verified");
  });
});

describe("text with no single canonical form", () => {
  const presented = (value: number | string, from: string, to: string) => {
    const session = scripted((one) =>
      one.send(TOOL_CALL_REQUEST, { ...CALL, arguments: { a: { value } } }, { decision: "deny" }),
    );
    const lines = session.records.map((record) => JSON.stringify(record));
    expect(lines[2]).toContain(from);
    return audit(
      lines.map((line) =>
        Buffer.from(Buffer.from(line).toString("latin1").replace(Buffer.from(from).toString("latin1"), to), "latin1"),
      ),
    );
  };

  it.each([
    [
      "an integer that rounds to the signed one",
      2 ** 53,
      "9007199254740992",
      "9007199254740993",
      "unverifiable: not_canonical",
    ],
    ["invalid UTF-8 that reads as the signed text", "\uFFFD", "\uFFFD", "\xff", "unverifiable: not_canonical"],
    [
      "a lone surrogate",
      "\uFFFD",
      "\uFFFD",
      "\\ud800",
      "broken: not_canonical request_hash_mismatch signature_invalid",
    ],
    [
      "a number out of range",
      7,
      '"value":7',
      '"value":1e400',
      "broken: not_canonical request_hash_mismatch signature_invalid",
    ],
    ["a repeated key", 1, '"decision":"deny"', '"decision":"allow","decision":"deny"', "broken: duplicate_key"],
    ["1.0", 1, '"value":1', '"value":1.0', "verified"],
    ["1e-07", 1e-7, "1e-7", "1e-07", "verified"],
    ["an exponent", 123456789012345680000, "123456789012345680000", "1.2345678901234568e+20", "verified"],
  ])("%s", (_, value, from, to, expected) => expect(presented(value, from, to).result()).toBe(expected));

  it("is never exported as a plain decision", () => {
    const run = presented(1, '"decision":"deny"', '"decision":"allow","decision":"deny"');
    expect(run.rows.find(({ method }) => method === TOOL_CALL_REQUEST)).toMatchObject({
      decision: undefined,
      outcome: "unresolved",
    });
    expect(JSON.stringify([run.ocsf, run.spans])).not.toContain('"deny"');
  });
});

describe.each([
  ["a changed decision", (record: ExchangeRecord) => Object.assign(resultOf(record), { decision: "deny" })],
  ["changed entries", (record: ExchangeRecord) => Object.assign(entryOf(record), { previous_hash: "0".repeat(64) })],
  ["no signature", (record: ExchangeRecord) => delete resultOf(record).signature],
])("a copy of a record with %s", (_, forge) => {
  const list = five();
  const forged = structuredClone(list[2]);
  forge(forged);
  const inserted = (at: number, sender: string) =>
    new Audit().take(list.slice(0, at)).take([forged], { sender }).take(list.slice(at)).finish();

  it.each([0, 2, 3, 5])("at place %i breaks the session only if it comes from the session's own sender", (at) => {
    expect(inserted(at, "other").result()).toBe("verified");
    expect(inserted(at, "other").exportFaults).toEqual([]);
    expect(inserted(at, "files").result()).toMatch(/^broken/);
  });
});

describe("a subagent's last head", () => {
  const child = twoCalls({ seed: "child" });
  const heads = (child.records as Five).map((record) => String(resultOf(record).chain_hash));
  const parentOf = (head: string, options?: SessionOptions) =>
    scripted(
      (one) => one.send(SUBAGENT_STOP, { subagent_session_id: child.sessionId, final_chain_hash: head }),
      options,
    ).records;
  const results = (run: Audit) => run.reports.map(({ session_id: id }) => run.result(id));

  it.each([
    ["may be the sealed one", 4, "verified"],
    ["may be the one before sessionEnd", 3, "verified"],
    ["may be no other", 2, "broken: subagent_head_mismatch"],
  ])("%s", (_, index, expected) => {
    const endFirst = { ...child.records[4], response: undefined };
    for (const list of [child.records, [endFirst, ...child.records]]) {
      expect(results(audit([...list, ...parentOf(heads[index] ?? "")]))).toEqual([expected, expected]);
    }
  });

  it("claimed without a signature does not break a signed subagent", () => {
    expect(audit([...child.records, ...parentOf("0".repeat(64), { key: undefined })]).result()).toBe("verified");
  });
});

describe("answers under a public key", () => {
  const { publicKey, secretKey } = ml_dsa65.keygen(Buffer.alloc(32, 1));
  const keysWith = (key: JsonObject = {}, revoked: JsonObject[] = []) => {
    const listed = {
      key_id: "pq",
      algorithm: "ML-DSA-65",
      public_key: Buffer.from(publicKey).toString("base64"),
      fingerprint: `sha256:${hash("sha256", publicKey)}`,
      not_before: "2026-01-01T00:00:00Z",
      not_after: "2028-01-01T00:00:00Z",
      ...key,
    };
    const document = JSON.stringify({ format: "acs-lab-keys/1", keys: [listed], revoked });
    return { ...KEYS, guardian: parseGuardianKeys([document], []) };
  };
  const digestOf = ({ request }: ExchangeRecord) =>
    hash("sha256", canonical({ ...request, params: without(request.params) }));
  const signed = (
    record: ExchangeRecord,
    binding: JsonObject = { x_acs_lab_request_sha256: digestOf(record) },
    algorithm = "ML-DSA-65",
  ) => {
    const result = { ...without(resultOf(record)), ...binding };
    const value = Buffer.from(
      ml_dsa65.sign(Buffer.from(canonical({ ...record.response, result })), secretKey),
    ).toString("base64");
    return {
      ...record,
      response: { ...record.response, result: { ...result, signature: { algorithm, value, key_id: "pq" } } },
    };
  };
  const hmac = five({ entries: "none" });
  const valid: ExchangeRecord[] = hmac.map((record) => signed(record));
  const stripped = {
    ...hmac[2],
    response: { ...hmac[2].response, result: without(resultOf(valid[2] as ExchangeRecord)) },
  };
  const unknown = hmac.map((record) => signed(record, undefined, "FALCON-512"));

  it.each([
    ["valid", valid, keysWith(), "verified"],
    ["with no key document", valid, KEYS, "unverifiable: signature_unchecked"],
    ["downgraded to HMAC", valid.with(2, hmac[2]), keysWith(), "broken: signature_invalid"],
    ["stripped", valid.with(2, stripped), keysWith(), "broken: signature_missing"],
    [
      "relayed",
      valid.with(2, signed(hmac[2], { x_acs_lab_request_sha256: digestOf(hmac[3]) })),
      keysWith(),
      "broken: binding_mismatch",
    ],
    ["bound to no request", valid.with(2, signed(hmac[2], {})), keysWith(), "unverifiable: answer_unbound"],
    ["under an expired key", valid, keysWith({ not_after: "2026-06-01T00:00:00Z" }), "broken: signature_invalid"],
    [
      "under a revoked key",
      valid,
      keysWith({}, [{ key_id: "pq", revoked_at: "2026-06-01T00:00:00Z" }]),
      "broken: signature_invalid",
    ],
    ["of an unknown algorithm", unknown, keysWith({ algorithm: "FALCON-512" }), "unverifiable: signature_unchecked"],
  ])("%s", (_, list, keys, expected) => {
    expect([audit(list, { keys }).result(), audit(transcript(list), { keys }).result()]).toEqual([expected, expected]);
  });

  it("name an unknown algorithm", () => expect(audit(unknown).reports[0]?.faults[0]?.message).toContain("FALCON-512"));
});
