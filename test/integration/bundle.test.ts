import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import canonicalize from "canonicalize";
import { beforeAll, expect, test } from "vitest";
import { acsTrail, scratch } from "../support/cli.js";
import { verifyFromDocs } from "../support/doc-verifier.js";
import {
  checkCountersignatureWithOpenSsl,
  checkMerkleWithGo,
  type MerkleClaim,
  openNoteWithGo,
} from "../support/interop.js";
import { fileOf, inBatches, KEY, Ledger, query, traffic } from "../support/ledger.js";

// More sessions than fit one group of anchors.
const signed = traffic({
  sessions: 70,
  steps: 2100,
  plant: ["truncated_session", "tampered_decision", "removed_step", "fail_open"],
});
const unsigned = traffic({ seed: 2, sessions: 2, steps: 20, key: undefined, entries: "none" });
const transcript = traffic({ seed: 3, sessions: 3, steps: 30, format: "transcript" });
const mixed = traffic({ seed: 4, sessions: 3, steps: 40 });
const everyId = [signed, unsigned, transcript, mixed].flatMap(({ ids }) => ids);
const planted = (name: string) => signed.incidents[name]!.sessionId;

const spawning = signed.lines.filter(
  (line) => line.includes('"method":"steps/subagentStart"') && line.includes('"response"'),
);
const childrenOf = (id: string): string[] =>
  spawning
    .map((line) => JSON.parse(line).request.params)
    .filter(({ metadata }) => metadata.session_id === id)
    .flatMap(({ payload }) => [payload.subagent_session_id, ...childrenOf(payload.subagent_session_id)]);
const parent = signed.ids.find((id) => childrenOf(id).length > 0)!;

const sharedTranscript = traffic({ seed: 6, sessions: 2, steps: 12, format: "transcript" });
const sharedAnswers = traffic({ seed: 7, sessions: 2, steps: 12, format: "transcript" });

/** Two sessions' third steps are answered in one JSON-RPC batch, and with `askedTogether` asked in one. */
function sharedLines({ ids, linesOf }: typeof mixed, askedTogether: boolean): string[] {
  const both = ids.map(linesOf);
  const lines = (from: number, to?: number) => both.flatMap((own) => own.slice(from, to));
  const joined = (dir: string, members: string[]) =>
    JSON.stringify({ dir, envelope: members.map((line) => JSON.parse(line).envelope) });
  const requests = askedTogether ? [joined("req", lines(4, 5))] : lines(4, 5);
  return [...lines(0, 4), ...requests, joined("resp", lines(5, 6).reverse()), ...lines(6)];
}

const forgedSpawn = () => {
  const record = JSON.parse(spawning[0]!);
  record.request.params.metadata.session_id = "forged";
  return JSON.stringify(record);
};
const large = JSON.stringify({
  session_id: "large \u2028 é",
  failure: { class: "other", detail: "\u007f".repeat(3_000_000) },
});

let ledger: Ledger;
let keys: string;
let early: string;

beforeAll(async () => {
  ledger = await Ledger.fresh();
  await ledger.ingest(signed.lines.slice(0, 400));
  early = ledger.keptCheckpoint;
  const rest = [
    signed.lines.slice(400),
    unsigned.lines,
    transcript.lines,
    inBatches(mixed.lines),
    sharedLines(sharedTranscript, true),
    sharedLines(sharedAnswers, false),
    [forgedSpawn(), large],
  ];
  await ledger.must("ingest", ...rest.map(fileOf));
  keys = await ledger.exportKeys();
});

/** Writes a bundle, and verifies it in an empty folder with the public keys alone. */
async function bundled(id: string, ...args: string[]) {
  const path = join(scratch(), "bundle");
  await ledger.must("bundle", id, "-o", path, ...args);
  const verify = (...more: string[]) => acsTrail(["verify", "--bundle", path, "--trust", keys, ...more]);
  const { status, json } = await verify("--json");
  const text = readFileSync(path, "utf8");
  const covered = json.sessions.map(({ session_id, coverage }: any) => [session_id, coverage.anchored]);
  expect(verifyFromDocs(text, readFileSync(keys, "utf8"))).toEqual(Object.fromEntries(covered));
  return { path, text, status, sessions: json.sessions, verify };
}

test.each([
  ["a signed session", planted("fail_open"), { chain: "verified", signatures: "unverifiable", seal: "verified" }],
  ["an unfinished session", planted("truncated_session"), { seal: "incomplete" }],
  ["an unsigned session", unsigned.ids[0]!, { signatures: "unverifiable" }],
  ["a transcript", transcript.ids[0]!, { chain: "verified", seal: "verified" }],
  ["a large record", "large \u2028 é", {}],
])("%s is anchored, and names no other session", async (_, id, checks) => {
  const { path, text, status, sessions } = await bundled(id);
  expect([status, sessions]).toMatchObject([0, [{ session_id: id, verdict: "anchored", checks }]]);
  expect(everyId.filter((other) => other !== id && text.includes(`"session_id\\":\\"${other}`))).toEqual([]);
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

test("subagents come only when asked for, and never on a forged request's word", async () => {
  const idsIn = async (...args: [string, ...string[]]) =>
    (await bundled(...args)).sessions.map(({ session_id: id }: any) => id).sort();
  expect(await idsIn(parent)).toEqual([parent]);
  expect(await idsIn(parent, "--subagents")).toEqual([parent, ...childrenOf(parent)].sort());
  expect(await idsIn("forged", "--subagents")).toEqual(["forged"]);
  const { stdout } = await (await bundled(parent, "--subagents")).verify();
  expect(stdout).toMatch(
    /: anchored.*records under the checkpoint.*received +\d{4}-.*cannot prove that the ledger holds no later/s,
  );
});

test.each([
  ["native records", mixed],
  ["a transcript", sharedTranscript],
])(
  "a JSON-RPC batch in %s that is shared with another session is withheld, with no alarm",
  async (_, { ids, linesOf }) => {
    const { text, status, sessions, verify } = await bundled(ids[0]!);
    const foreign = ids.slice(1).flatMap((id) => [
      id,
      ...linesOf(id)
        .join()
        .match(/(?<="request_id":")[^"]+/g)!,
    ]);
    expect(foreign.filter((name) => text.includes(name))).toEqual([]);
    expect([status, sessions[0].checks.anchor]).toEqual([3, "verified"]);
    expect(sessions[0].faults.map(({ code }: any) => code)).toContain("records_withheld");
    expect((await verify("--require", "anchor")).status).toBe(0);
  },
);

test("nor does another session's answer leave in a batch that answers separate requests", async () => {
  const path = join(scratch(), "bundle");
  await ledger.run("bundle", sharedAnswers.ids[0]!, "-o", path);
  const { request_id: foreign } = JSON.parse(sharedAnswers.linesOf(sharedAnswers.ids[1]!)[5]!).envelope.result;
  expect(readFileSync(path, "utf8").includes(foreign)).toBe(false);
});

test("a session that arrived broken is not passed off as sound", async () => {
  expect(await bundled(planted("removed_step"))).toMatchObject({ status: 1, sessions: [{ verdict: "broken" }] });
  const { sessions, verify } = await bundled(planted("tampered_decision"));
  expect(sessions[0].notes.join()).toContain("the worker judged this session broken");
  expect((await verify("--hmac-key", `${KEY.id}=${fileOf(KEY.secret)}`)).status).toBe(1);
});

test("an unknown session gives no bundle", async () => {
  expect(await ledger.run("bundle", "nobody", "-o", "out")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("is not in the ledger"),
  });
});

test("Go and OpenSSL accept the ledger's checkpoints and a bundle's proofs", async () => {
  const [{ ed25519, ml_dsa_65 }] = JSON.parse(readFileSync(keys, "utf8")).keys;
  const { text } = await bundled(parent, "--subagents");
  const lines = text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const note: string = lines[0].checkpoint;
  expect(note).toBe(await ledger.must("checkpoint"));
  expect(await openNoteWithGo(note, [ed25519])).toMatchObject({ accepted: true });
  expect(await checkCountersignatureWithOpenSsl(note, ml_dsa_65)).toMatchObject({ accepted: true });

  const headOf = (one: string) => ({
    size: Number(one.split("\n")[1]),
    root: Buffer.from(one.split("\n")[2]!, "base64"),
  });
  const hex = (hash: string) => Buffer.from(hash, "hex");
  const inclusion = (
    data: string,
    index: number,
    path: string[],
    tree: { size: number; root: Buffer },
  ): MerkleClaim => {
    const leafHash = createHash("sha256").update(`\0${data}`).digest();
    return { kind: "inclusion", leafHash, index, path: path.map(hex), ...tree };
  };
  const anchors = lines.filter(({ type }) => type === "anchor");
  expect(anchors.some(({ leaf }) => JSON.parse(leaf).anchors > 32)).toBe(true);
  const leaves = (await query(ledger.url, "select leaf from ledger.batches order by seq")).map(({ leaf }) =>
    Buffer.from(leaf),
  );
  const claims: MerkleClaim[] = [
    ...[early, note]
      .map(headOf)
      .map(({ size, root }) => ({ kind: "root" as const, leaves: leaves.slice(0, size), root })),
    ...anchors.flatMap(({ anchor, index, path, leaf, leaf_index, leaf_path }) => [
      inclusion(canonicalize(anchor)!, index, path, {
        size: JSON.parse(leaf).anchors,
        root: hex(JSON.parse(leaf).anchors_root),
      }),
      inclusion(leaf, leaf_index, leaf_path, headOf(note)),
    ]),
  ];
  expect((await checkMerkleWithGo(claims)).map(({ accepted }) => accepted)).toEqual(claims.map(() => true));
});
