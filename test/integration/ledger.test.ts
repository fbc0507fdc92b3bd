import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Committer } from "../../src/app/commit.js";
import { Ingest } from "../../src/app/ingest.js";
import { Keyring } from "../../src/audit/check/keyring.js";
import { migrate } from "../../src/ledger/migrate.js";
import { connectPostgres } from "../../src/ledger/postgres.js";
import { StreamLost } from "../../src/model/intake.js";
import { INCIDENT_NAMES, simulate } from "../../src/simulate/traffic.js";
import { scripted } from "../support/audit.js";
import { acsTrail, eventually, scratch, startWorker } from "../support/cli.js";
import { delivered, KEY, keyOption, produce, query, recordsTaken, workerSetup } from "../support/pipeline.js";
import { auditLine, chainLog, envelopeLog, hostLine, withoutHeads } from "../support/producer-logs.js";
import { hasPublicData, publicData } from "../support/public-data.js";
import { freePorts, freshDatabase, freshTopic } from "../support/services.js";

const traffic = (options = {}) => [...simulate({ sessions: 3, steps: 60, key: KEY, ...options })];
const lines = (options = {}) => traffic(options).map(({ text }) => text);
const messages = (options = {}) => traffic(options).map(({ sessionId, text }) => ({ key: sessionId, value: text }));
const asText = (one) => (typeof one === "string" ? one : JSON.stringify(one));
const quiet = { info() {}, warn() {}, error() {} };

function saved(records: any[], ending = "\n") {
  const path = join(scratch(), "log.jsonl");
  writeFileSync(path, records.map(asText).join("\n") + ending);
  return path;
}

async function newLedger() {
  const url = await freshDatabase();
  const options = ["--database-url", url, "--data-dir", scratch(), ...keyOption()];
  return { url, options, run: (...args: string[]) => acsTrail([...args, "--json", ...options]) };
}

/** What must not depend on how the records arrived. */
const conclusions = ({ sessions }) =>
  sessions
    .map(({ session_id, verdict, steps, outcomes, chain_head, faults }) => [
      session_id,
      verdict,
      steps,
      outcomes,
      chain_head,
      faults.map(({ code }) => code).sort(),
    ])
    .sort();

async function openIngest(url: string, committer?: (real: Committer) => Committer) {
  const database = await connectPostgres(url);
  await migrate(database);
  const real = new Committer(database, {}, { graceMs: 60_000, idleMs: 60_000 });
  const keyring = new Keyring({ secrets: new Map([[KEY.id, [KEY.secret]]]) });
  const ingest = new Ingest({
    database,
    committer: committer?.(real) ?? real,
    keyring,
    log: quiet,
    patient: false,
    onCommit() {},
  });
  return { database, ingest };
}

const rawsOf = (texts: string[], stream: string, first = 0) =>
  texts.map((text, index) => ({
    origin: { stream, position: first + index, sender: "test" },
    receivedAt: Date.now(),
    bytes: Buffer.from(text),
  }));

test("several workers can set up one database at once, and a newer schema is refused", async () => {
  const { url, run } = await newLedger();
  const databases = await Promise.all([1, 2, 3, 4, 5].map(() => connectPostgres(url)));
  await Promise.all(databases.map((database) => migrate(database).finally(() => database.close())));
  await query(url, "insert into ledger.migrations values (999, 'later')");
  expect(await run("status")).toMatchObject({ status: 2, stderr: expect.stringContaining("schema version 999") });
});

test("the result does not depend on batch boundaries, restarts or which worker writes", async () => {
  const unsigned = withoutHeads(scripted(undefined, { seed: 9, key: undefined, entries: "none" }).records);
  const { metadata, request_id } = unsigned[2].request.params;
  const all = [
    ...lines({ sessions: 32, steps: 400, failureRate: 0.1, plant: INCIDENT_NAMES, entries: "none" }),
    ...lines({ seed: 2, format: "transcript", failureRate: 0.1 }),
    ...[...chainLog(unsigned), ...envelopeLog([...unsigned, unsigned[2]])].map(asText),
    asText(hostLine({ session_id: metadata.session_id, request_id, failure: { kind: "timeout" } })),
    auditLine("ask_pending", { session_id: "gateway", request_id: "r" }),
    auditLine("ask_resolved", { session_id: "gateway", ask_request_id: "r", outcome: "approved" }),
  ];
  const [whole, pieces] = [await newLedger(), await newLedger()];
  await whole.run("ingest", saved(all));
  const workers = [await openIngest(pieces.url), await openIngest(pieces.url)];
  for (let at = 0, turn = 0; at < all.length; turn++) {
    const size = 1 + (turn % 3);
    const writer = await workers[turn % 5 === 0 ? 0 : 1]!.ingest.open("pieces");
    await writer.write(rawsOf(all.slice(at, at + size), "pieces", at), at + size);
    await writer.flush();
    at += size;
  }
  for (const { database } of workers) await database.close();
  await pieces.run("ingest", saved([]));

  const expected = conclusions((await whole.run("verify", saved(all))).json);
  for (const ledger of [whole, pieces])
    expect(conclusions((await ledger.run("verify", "--all")).json)).toEqual(expected);
  const rows =
    "select session_id as id, request_id, pair, attempt, decision, outcome, ran, failure::text from acs.steps order by 1, 3, 4";
  expect(await query(pieces.url, rows)).toEqual(await query(whole.url, rows));
});

test("a writer that was replaced cannot commit", async () => {
  const { url } = await newLedger();
  const [old, current] = [await openIngest(url), await openIngest(url)];
  const [stale, fresh] = [await old.ingest.open("s"), await current.ingest.open("s")];
  const all = lines();
  await stale.write(rawsOf(all, "s"), all.length);
  await expect(stale.flush()).rejects.toThrow(StreamLost);
  await fresh.write(rawsOf(all.slice(0, 5), "s"), 5);
  await fresh.flush();
  expect(await recordsTaken(url)).toBe(5);
  for (const { database } of [old, current]) await database.close();
});

test("a commit whose answer is lost is not made twice", async () => {
  const { url } = await newLedger();
  let lost = false;
  const { database, ingest } = await openIngest(url, (real) =>
    Object.assign(Object.create(real), {
      async commit(work) {
        const committed = await real.commit(work);
        if (lost) return committed;
        lost = true;
        throw new Error("Connection terminated unexpectedly");
      },
    }),
  );
  const all = lines();
  const writer = await ingest.open("s");
  await writer.write(rawsOf(all, "s"), all.length);
  await expect(writer.flush()).rejects.toThrow(StreamLost);
  expect([(await ingest.open("s")).committed, await recordsTaken(url)]).toEqual([all.length, all.length]);
  await database.close();
});

test("a record that Postgres refuses is quarantined, and can be retried once the cause is gone", async () => {
  const { url, run } = await newLedger();
  await acsTrail(["migrate", "--database-url", url]);
  await query(url, "alter table ledger.step_kinds add constraint short check (1 / (length(tool) < 100)::integer = 1)");
  const session = scripted(
    (one) => one.send("steps/toolCallRequest", { tool: { name: "x".repeat(200) }, arguments: {} }),
    { key: KEY },
  );
  expect((await run("ingest", saved([...lines(), ...session.records]))).json).toMatchObject({ quarantined: 1 });
  expect((await run("quarantine")).json).toMatchObject([{ code: "internal_error" }]);
  expect((await run("status")).json.findings).toEqual({ chain_broken: 1 });

  await query(url, "alter table ledger.step_kinds drop constraint short");
  expect((await run("quarantine", "--retry")).json).toEqual({ released: 1, still_held: 0 });
  expect((await run("quarantine", "--retry")).json).toEqual({ released: 0, still_held: 0 });
  expect([(await run("status")).json.findings, (await run("verify", "--all")).status]).toEqual([{}, 0]);
});

test("text that Postgres cannot hold is stored whole, and later records are read", async () => {
  const { run } = await newLedger();
  const odd = (text: string, seed: number) => {
    const edits = [
      (request) => (request.params.payload.arguments.command.value = text),
      (request) => (request.params.payload.tool.name = text),
      (request) => (request.params.request_id = text),
      (request) => (request.params.metadata.session_id = text),
      (request) => (request.id = text),
      (request) => (request.method = text),
    ];
    return edits.map((edit, index) => {
      const record = structuredClone(
        scripted(undefined, { key: undefined, seed: seed * 10 + index }).records[2],
      ) as any;
      edit(record.request);
      return JSON.stringify(record);
    });
  };
  const bad = ["\ud800", "a\u0000b", "x".repeat(3000)].flatMap(odd);
  expect((await run("ingest", saved([...bad, ...lines()]))).json).toMatchObject({
    records: 15 + lines().length,
    quarantined: 6,
  });
  const held = (await run("quarantine")).json;
  expect(new Set(held.map(({ code }) => code))).toEqual(new Set(["unusable_id"]));
  expect((await run("quarantine", "--show", held[0].id)).stdout).toBe(bad[2]);
  const { sessions, log } = (await run("verify", "--all")).json;
  expect([sessions.filter(({ verdict }) => verdict === "verified").length, log.faults]).toEqual([3, []]);
  expect(sessions.map(({ checks }) => checks.anchor)).toEqual(sessions.map(() => "verified"));
});

describe("importing", () => {
  test.each(["native", "transcript"])(
    "a %s file again adds only what is new, and an edited copy shows",
    async (format) => {
      const { run, options } = await newLedger();
      const all = lines({ sessions: 1, format });
      const half = 2 * (all.length >> 2) + 1;
      const ingest = async (path: string) => (await run("ingest", path)).json;
      expect(await ingest(saved([...all.slice(0, half), all[half]!.slice(0, 50)], ""))).toMatchObject({
        records: half,
        quarantined: 1,
      });
      expect(await ingest(saved(all))).toMatchObject({ records: all.length - half, known: half, quarantined: 0 });
      expect(await ingest(saved(all.map((line) => `${line}\r`)))).toMatchObject({ records: 0 });
      expect(await ingest(saved(all.slice(0, 4)))).toMatchObject({ records: 0, known: 4 });
      expect([(await run("verify", "--all")).status, (await run("status")).json.findings]).toEqual([0, {}]);

      const at = all.findLastIndex((line) => line.includes('"decision":"allow"'));
      const edited = all.with(at, all[at]!.replace('"decision":"allow"', '"decision":"deny"'));
      const piped = await acsTrail(["ingest", "-", ...options], { input: readFileSync(saved(edited)) });
      expect(piped.stderr).toContain(`differs from it at line ${at + 1}`);
      expect(await ingest(saved(edited))).toMatchObject({ records: 0 });
      const { status, json } = await run("verify", "--all");
      expect([status, json.sessions[0].steps, json.sessions[0].checks.anchor]).toEqual([1, 61, "verified"]);
    },
  );

  test("a log that was rotated between a request and its answer pairs them, and so does verifying it", async () => {
    const { run } = await newLedger();
    const [folder, log] = [
      scratch(),
      envelopeLog(scripted(undefined, { key: KEY, entries: "none" }).records).map(asText),
    ];
    const parts = {
      "envelopes.jsonl.2": log.slice(0, 1),
      "envelopes.jsonl.1": log.slice(1, 5),
      "envelopes.jsonl": log.slice(5),
    };
    for (const [name, part] of Object.entries(parts)) writeFileSync(join(folder, name), part.join("\n"));
    expect((await run("ingest", folder)).json).toMatchObject({ records: log.length, quarantined: 0 });
    expect([(await run("verify", folder)).status, (await run("verify", "--all")).status]).toEqual([0, 0]);
  });

  test("a rewritten subagent is broken in the ledger as it is to verify", async () => {
    const { run } = await newLedger();
    const child = scripted(undefined, { key: KEY, seed: 2 });
    const stop = { subagent_session_id: child.sessionId, outcome: "completed", final_chain_hash: "a".repeat(64) };
    await run("ingest", saved(child.records));
    await run("ingest", saved(scripted((parent) => parent.send("steps/subagentStop", stop), { key: KEY }).records));
    expect((await run("status")).json).toMatchObject({ verdicts: { broken: 1 }, findings: { chain_broken: 1 } });
    const { sessions } = (await run("verify", "--all")).json;
    expect(sessions.flatMap(({ faults }) => faults.map(({ code }) => code))).toEqual([
      "subagent_head_mismatch",
      "subagent_head_mismatch",
    ]);
  });

  test.skipIf(!hasPublicData)("the real captures gives what verifying them does", async () => {
    const { run } = await newLedger();
    const secret = join(scratch(), "lab.key");
    writeFileSync(secret, "lab-test-secret-0123456789abcdef0123456789abcdef");
    const lab = ["--hmac-key", `lab=${secret}`];
    await run("ingest", publicData("acs/samples"), ...lab);
    const expected = conclusions((await run("verify", publicData("acs/samples"), ...lab)).json);
    expect([expected.length, conclusions((await run("verify", "--all", ...lab)).json)]).toEqual([5, expected]);
  });
});

describe("a worker", () => {
  test("quarantines bad messages, stores resent ones once, and joins unkeyed ones", async () => {
    const [topic, url] = [await freshTopic(4), await freshDatabase()];
    const good = lines({ sessions: 6, steps: 600, failureRate: 0.05 });
    const bad = ["", "not JSON", "[]", '{"request":7}', Buffer.from([0xff, 0xfe, 0])];
    await produce(
      topic,
      [...good.slice(0, 200), ...bad, ...good.slice(150)].map((value) => ({ value })),
    );
    const { args, env, ledger } = workerSetup(topic, url);
    const workers = [startWorker(args, { env }), startWorker(args, { env })];
    await delivered(url, good.length + bad.length + 50, 1);
    for (const worker of workers) expect(await worker.stop()).toBe(0);
    const { json } = await acsTrail(["status", "--json", ...ledger]);
    expect([json.records, json.resent, json.quarantined, json.verdicts, json.findings.chain_broken]).toEqual([
      good.length,
      50,
      5,
      { verified: 6 },
      undefined,
    ]);
    const [held] = (await acsTrail(["quarantine", "--json", ...ledger])).json;
    expect(held.origin).toMatchObject({
      stream: expect.stringContaining(`kafka:${topic}:`),
      position: expect.any(Number),
    });
    expect((await acsTrail(["verify", "--all", ...ledger])).status).toBe(0);
  });

  test("reports a gap once its grace is over, and takes that back when the record comes", async () => {
    const [topic, url] = [await freshTopic(2), await freshDatabase()];
    const all = messages({ sessions: 1 });
    const [late] = all.splice(all.findLastIndex(({ value }) => value.includes("chain_hash")) - 3, 1);
    await produce(topic, all);
    const { args, env, ocsfFile } = workerSetup(topic, url);
    const worker = startWorker(args, { env: { ...env, ACS_TRAIL_GRACE_SECONDS: "1" } });
    const changes = () =>
      query(url, "select change from ledger.findings order by record").then(
        (rows) => rows.map(({ change }) => change),
        () => [],
      );
    await eventually(async () => (await changes()).length === 1, "the finding");
    await produce(topic, [late!]);
    await eventually(async () => (await changes()).length === 2, "its retraction");
    await worker.stop();
    const exported = readFileSync(ocsfFile, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(
      exported.filter(({ metadata }) => metadata.event_code === "finding").map(({ activity_name }) => activity_name),
    ).toEqual(["Create", "Close"]);
  });

  test("says in one line that a broker or a database is wrong", async () => {
    const { closed } = await freePorts("closed");
    const url = await freshDatabase();
    for (const [args, cause] of [
      [["--database-url", `postgres://user:hunter2@127.0.0.1:${closed}/db`], "ECONNREFUSED"],
      [["--database-url", `${url}_missing`], "does not exist"],
      [["--database-url", url, "--kafka-brokers", `127.0.0.1:${closed}`], `127.0.0.1:${closed}`],
    ] as const) {
      const { status, stderr } = await acsTrail(["serve", ...args]);
      expect([status, stderr.trimEnd().split("\n")]).toEqual([2, [expect.stringContaining(cause)]]);
      expect(stderr).not.toContain("hunter2");
    }
  });
});
