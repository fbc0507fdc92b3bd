import { hash } from "node:crypto";
import { ml_dsa65 } from "@noble/post-quantum/ml-dsa.js";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { canonical } from "../../src/acs/canonical.js";
import { entryHash } from "../../src/acs/chain.js";
import { AgentTally } from "../../src/audit/agent-tally.js";
import { parseGuardianKeys } from "../../src/audit/check/guardian-keys.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { INCIDENT_NAMES, simulateSessions } from "../../src/simulate/traffic.js";
import { documentOf, tool } from "../support/agbom.js";
import { type Audit, audit, CALL, call, KEY, KEYS, refusal, reportResult, transcript } from "../support/audit.js";

const ALL = ["core", "trace", "inspect", "inspect-dynamic", "provenance", "crypto", "audit"].map(
  (name) => `acs-${name}`,
);
const provenance = { provenance_id: "p", origin: "user_input" };
const snapshot = (session: SessionBuilder, answer?) =>
  session.send(
    "agbom/snapshot",
    { agbom: documentOf([{ ...tool("shell"), registration_provenance: provenance }]) },
    answer,
  );
const message = (session: SessionBuilder) =>
  session.send("steps/userMessage", { content: [{ type: "text", value: "hi", provenance }] });

function claimingAll(play: (session: SessionBuilder) => unknown, { client = {}, server = {}, ...options }: any = {}) {
  const session = new SessionBuilder({ key: KEY, ...options });
  session.hello(
    { profiles_supported: ALL, provenance_producer: "deterministic", ...client },
    { profiles_accepted: ALL, ...server },
  );
  session.start();
  play(session);
  session.end();
  return session.records as any[];
}

const orderly = (session: SessionBuilder) => [snapshot(session), message(session)];

function statuses(run: Audit) {
  const tally = new AgentTally();
  for (const session of run.desk.sessions()) tally.add(session);
  const { profiles } = tally.result;
  const all = profiles.flatMap(({ profile, status, requirements }) => [
    [profile, status],
    ...requirements.map((one) => [one.name, one.status]),
  ]);
  return Object.fromEntries(all);
}
const judge = (records: any[], options?) => statuses(audit(records, options));

describe("profiles", () => {
  it("are met only as far as traffic can show", () => {
    expect(judge(claimingAll(orderly))).toMatchObject({
      "acs-core": "partly_observed",
      signatures: "met",
      hooks_declared: "met",
      hooks_sent: "met",
      schema: "met",
      chain_head: "met",
      replay_protection: "not_observable",
      decisions_honoured: "not_observable",
      "acs-trace": "not_observable",
      "acs-inspect": "partly_observed",
      snapshot: "met",
      "acs-provenance": "met",
      "acs-crypto": "not_met",
      "acs-audit": "met",
    });
  });

  it.each<[string, (session: SessionBuilder) => unknown, object?]>([
    ["snapshot", message],
    ["snapshot", (session) => [message(session), snapshot(session)]],
    ["snapshot", (session) => [snapshot(session, refusal(-32602)), message(session)]],
    ["provenance", (session) => [orderly(session), call(session, { decision: "deny" })]],
    ["component_provenance", (session) => session.send("agbom/changed", { diff: { added: [tool("b")] } })],
    ["producer", orderly, { client: { provenance_producer: "none" } }],
    ["hooks_declared", orderly, { client: { methods_implemented: ["steps/toolCallRequest"] } }],
    ["changes_declared", orderly, { client: { methods_implemented: ["steps/*"] } }],
    ["hooks_sent", (session) => [orderly(session), call(session)]],
    ["schema", (session) => session.send("steps/userMessage", {})],
    ["signatures", orderly, { key: undefined }],
    ["chain_head", (session) => call(session, { chained: false })],
    ["replay_protection", (session) => session.deliver(call(session).record.request)],
    ["decisions_honoured", (session) => reportResult(session, call(session, { decision: "deny" }).requestId)],
    ["public_key", orderly, { server: { signature_algorithms_supported: ["ML-DSA-65"] } }],
  ])("are not met when %s fails (%#)", (name, play, options) => {
    expect(judge(claimingAll(play, options))[name]).toBe("not_met");
  });

  it("want request_hash on every entry, unless the recipe proves it", () => {
    const records = claimingAll(orderly);
    const entry = records.at(-1).entries[0];
    delete entry.request_hash;
    const { entry_hash, previous_hash, ...content } = entry;
    entry.entry_hash = entryHash(canonical(content), previous_hash);
    const { response } = records.at(-1);
    response.result.chain_hash = entry.entry_hash;
    records.at(-1).response = new SessionBuilder({ key: KEY }).sign(response);
    expect(judge(records).request_hash).toBe("not_met");
    expect(judge(transcript(claimingAll(orderly, { entries: "none" }))).request_hash).toBe("met");
    expect(judge(claimingAll(orderly).map(({ entries, ...rest }) => rest)).request_hash).toBe("not_observable");
  });

  it("meet acs-crypto only once the Guardian's public key has checked its decisions", () => {
    const { publicKey, secretKey } = ml_dsa65.keygen(Buffer.alloc(32, 1));
    const key = { algorithm: "ML-DSA-65", key_id: "g" };
    const records = claimingAll(orderly, { server: { signature_algorithms_supported: [key.algorithm] } });
    for (const { response } of records) {
      delete response.result.signature;
      const value = Buffer.from(ml_dsa65.sign(Buffer.from(canonical(response)), secretKey)).toString("base64");
      response.result.signature = { ...key, value };
    }
    const listed = {
      ...key,
      public_key: Buffer.from(publicKey).toString("base64"),
      fingerprint: `sha256:${hash("sha256", publicKey)}`,
      not_before: "2026-01-01T00:00:00Z",
      not_after: "2028-01-01T00:00:00Z",
    };
    const document = JSON.stringify({ format: "acs-lab-keys/1", guardian_id: "g", keys: [listed], revoked: [] });
    expect(judge(records, { keys: { ...KEYS, guardian: parseGuardianKeys([document], []) } })["acs-crypto"]).toBe(
      "met",
    );
    expect(judge(records)).toMatchObject({ "acs-crypto": "partly_observed", public_key: "not_observable" });
  });

  it("are not observable where the key, or part of the record, is missing", () => {
    expect(judge(claimingAll(orderly), { keys: {} }).signatures).toBe("not_observable");
    const unevaluated = { server: { methods_evaluated: ["steps/toolCallRequest"] } };
    expect(judge(claimingAll(call, unevaluated)).hooks_sent).toBe("not_observable");
    const lost = claimingAll(orderly).filter(({ request }) => request.method !== "agbom/snapshot");
    expect(judge(lost).snapshot).toBe("not_observable");
    const unreached = (session: SessionBuilder) => {
      session.reportFailure(session.request("agbom/snapshot", {}), { class: "unreachable" });
      message(session);
    };
    const stale = (session: SessionBuilder) => {
      snapshot(session);
      session.deliver(session.request("steps/toolCallRequest", CALL, { timestamp: "2027-01-01T08:00:00.000Z" }));
    };
    expect(judge(claimingAll(stale)).snapshot).toBe("not_observable");
    expect(judge(claimingAll(unreached)).snapshot).toBe("not_observable");
  });

  it("take no account of rejected, badly signed or unsigned requests that name the session", () => {
    const honest = claimingAll(orderly);
    const sessionId = honest[0].request.params.metadata.session_id;
    const forged = [undefined, { id: KEY.id, secret: Buffer.alloc(32, 9) }].flatMap((key, seed) => {
      const forger = new SessionBuilder({ sessionId, seed: `forger${seed}`, key });
      forger.send("steps/toolCallRequest", CALL);
      return forger.records;
    });
    const rejected = claimingAll((session) => [orderly(session), call(session, refusal())]);
    for (const records of [[...forged, ...honest], [...honest, ...forged], rejected, transcript(rejected)])
      expect(judge(records).provenance).toBe("met");
  });
});

it("keeps the same small state and component index in any order, also when requests come before their answers", () => {
  const kept = (run: Audit) =>
    Object.fromEntries(
      [...run.desk.sessions()].map(({ id, conformance }) => {
        const memos = [...run.desk.bench(id).book.memos].filter(
          ([name, value]) => name.startsWith("use\t") && value !== "0,0,0",
        );
        expect(JSON.stringify(conformance).length).toBeLessThan(260);
        return [id, { conformance, uses: Object.fromEntries(memos) }];
      }),
    );
  const options = {
    seed: 5,
    sessions: INCIDENT_NAMES.length + 4,
    steps: 600,
    key: KEY,
    failureRate: 0.1,
    plant: INCIDENT_NAMES,
  };
  const records = simulateSessions(options).flatMap((session) => session.records) as any[];
  const all = [...records, ...records.filter(({ request }) => request).map(({ request }) => ({ request }))];
  const expected = kept(audit(records));
  const property = fc.property(fc.shuffledSubarray(all, { minLength: all.length }), (shuffled) => {
    expect(kept(audit(shuffled))).toEqual(expected);
  });
  fc.assert(property, { seed: 6, numRuns: 2, endOnFailure: true });
});
