import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { erase } from "../../src/app/custody/erase.js";
import { planErasure } from "../../src/app/custody/plan.js";
import { exitStatus } from "../../src/app/verify/report.js";
import { withoutSessions } from "../../src/evidence/events.js";
import { compress } from "../../src/ledger/compression.js";
import type { Database, Sql } from "../../src/ledger/database.js";
import { eventsOf } from "../../src/ledger/events.js";
import { connectPostgres } from "../../src/ledger/postgres.js";
import { acsTrail, eventually, scratch, startWorker } from "../support/cli.js";
import {
  ended,
  ledgerWithRoles,
  linesOf,
  marked,
  roleOf,
  store,
  tablesWith,
  verified,
  verifiedAfter,
} from "../support/custody.js";
import { editBlocks } from "../support/forger.js";
import { fileOf, inBatches, storageFaults, traffic } from "../support/ledger.js";
import { produce } from "../support/pipeline.js";
import { envelopeLog } from "../support/producer-logs.js";
import { freshTopic, services } from "../support/services.js";

let roles: Awaited<ReturnType<typeof ledgerWithRoles>>;
let root: Database;
let asWorker: Database;
let asEraser: Database;

beforeAll(async () => {
  roles = await ledgerWithRoles();
  [root, asWorker, asEraser] = [
    await connectPostgres(roles.url),
    await connectPostgres(roles.worker.url),
    await connectPostgres(roles.eraser.url),
  ];
});
afterAll(() => Promise.all([root, asWorker, asEraser].map((database) => database.close())));

const ingest = (...files: string[][]) => store(asWorker, roles.worker.dataDir, files);
const verify = (...ids: string[]) =>
  asWorker.snapshot((sql) => verified(sql, roles.worker.dataDir, { sessionIds: ids.length > 0 ? ids : undefined }));
const codesOf = async (id: string) => (await verify(id)).sessions[0]!.faults.map(({ code }) => code);
const zip = (...lists: string[][]) => lists[0]!.flatMap((_, index) => lists.flatMap((list) => list[index] ?? []));
const WARRANT = { reason: "asked for", by: "privacy" };
const plan = (id: string, more = {}) =>
  asEraser.snapshot((sql) => planErasure(sql, { sessionIds: [id], subagents: false, shared: false, ...more }));
const eraseNow = async (id: string, more = {}) => erase(asEraser, await plan(id, more), WARRANT);

describe("an erased session", () => {
  const [victim, bystander] = [marked("VICTIM"), ended(marked("BYSTANDER"))];
  const { sessionId: id } = victim;
  // Its last request waits in its stream's memory, and the session goes idle with its events in a batch of their own.
  const pending = victim.send(
    "steps/userMessage",
    { content: [{ type: "text", value: "VICTIM" }] },
    { result: { reasoning: "VICTIM" } },
  );
  const [request, answer] = envelopeLog([pending.record]).map((line) => JSON.stringify(line)) as [string, string];
  const own = linesOf(victim).slice(0, -1);
  const strayAnswer = envelopeLog([victim.records[3]]).map((line) => JSON.stringify(line))[1]!;
  const unreadable = [own[3]!.slice(0, -9), `VICTIM wrote to ${id}`];
  const files = [[...zip(linesOf(bystander), own), ...unreadable, "BYSTANDER junk"], [request], [strayAnswer]];

  test("stays after a dry run, or while it is on hold", async () => {
    await ingest(...files);
    const { json } = await roles.eraser.run("erase", id, "--reason", "asked for", "--dry-run", "--json");
    expect(json).toMatchObject({
      dry_run: true,
      sessions: [{ session_id: id, quarantined: 3, verdict: "incomplete" }],
    });

    await roles.holder.must("hold", "add", id, "--reason", "case 12");
    expect((await roles.eraser.run("hold", "list", "--json")).json).toMatchObject([
      { session_id: id, reason: "case 12" },
    ]);
    await expect(plan(id)).rejects.toThrow(/legal hold.*case 12/);
    await expect(asEraser.query("select ledger.begin_erasure($1, '{}', true, '', '')", [[id]])).rejects.toThrow(
      "legal hold",
    );
    await root.query("select ledger.set_hold($1, false, 'closed', 'counsel')", [id]);
    await expect(plan("mistyped")).rejects.toThrow("has no session");
    expect(await tablesWith(root, "VICTIM")).toEqual(
      expect.arrayContaining([
        "blocks",
        "events",
        "memos",
        "quarantine",
        "sessions",
        "step_actors",
        "step_kinds",
        "steps",
        "stream_memory",
      ]),
    );
  });

  test("is in no table, and is erased once its tombstone is signed", async () => {
    await root.query("analyze");
    const said = await roles.eraser.must("erase", id, "--reason", "asked for", "--by", "privacy");
    expect(said).toContain("no checkpoint covers it yet");
    expect(await tablesWith(root, "VICTIM")).toEqual([]);
    const sampled = `select tablename, attname from pg_stats where schemaname = 'ledger'
      and (attname in ('body', 'bytes', 'state') or tablename = 'stream_memory' and attname = 'value')`;
    expect(await root.query(sampled)).toEqual([]);
    expect(await root.query("select from acs.findings where session_id = $1", [id])).toEqual([]);
    expect(await codesOf(id)).toEqual(["tombstone_unsigned"]);
    expect(exitStatus(await verify())).toBe(3);

    await ingest();
    const [all, one] = [await verify(), await verify(id)];
    expect(all.verdicts).toEqual({ [id]: "erased", [bystander.sessionId]: "verified" });
    expect([exitStatus(all), exitStatus(one), exitStatus(one, ["chain"])]).toEqual([0, 3, 3]);
    expect(one.sessions[0]!.faults[0]!.message).toContain(
      `by privacy (role ${roleOf(roles.eraser)}): "asked for". Its verdict was then: incomplete`,
    );
    expect(await tablesWith(root, "BYSTANDER junk")).toEqual(["quarantine"]);
  });

  test("leaves bundles of others, and a sink that was behind, in working order", async () => {
    const output = fileOf("");
    await roles.worker.must("bundle", bystander.sessionId, "-o", output);
    const refusal = await roles.worker.run("bundle", id, "-o", output);
    expect([refusal.status, refusal.stderr]).toEqual([2, expect.stringContaining("was erased")]);

    const sinks = { late: { type: "file", path: fileOf(""), content: "include" } };
    await roles.worker.ingest(["{}"], "--config", fileOf(JSON.stringify({ sinks }))).catch(() => {});
    const sent = readFileSync(sinks.late.path, "utf8");
    expect(sent).toContain("BYSTANDER");
    expect(sent).not.toContain("VICTIM");
    const tombstone = JSON.parse(sent.split("\n").find((line) => line.includes('"notice":"session_erased"'))!);
    expect(tombstone.unmapped.acs).toMatchObject({ session_id: id, details: { ...WARRANT, verdict: "incomplete" } });
    const [{ counted, offered, set_aside }] = await root.query<any>(
      "select delivered + filtered as counted, set_aside, (select events from ledger.head) as offered from ledger.sinks",
    );
    expect([counted, set_aside]).toEqual([offered, 0]);
  });

  test("does not come back, and what comes under its id is counted", async () => {
    const held = () =>
      root
        .query<any>("select count(*) from ledger.quarantine where code = 'session_erased'")
        .then(([row]) => row.count);
    expect((await ingest(...files)).quarantined).toBe(0);
    const again = [
      [request, answer],
      own.toReversed(),
      unreadable,
      linesOf(victim, "transcript"),
      [answer],
      ["{}", strayAnswer],
    ];
    await ingest(...again);
    // The first file's request, and "{}", are known from before.
    expect(await held()).toBe(again.flat().length - 2);
    await roles.worker.must("quarantine", "--retry");
    expect(await tablesWith(root, "VICTIM")).toEqual([]);
    expect(await root.query("select from ledger.notices where name = 'erased_session_active'")).toEqual([]);

    victim.now = Math.max(victim.now, Date.now()) + 1000;
    victim.end();
    await ingest(linesOf(victim).slice(-1));
    expect(await root.query("select session_id from ledger.notices where name = 'erased_session_active'")).toEqual([
      { session_id: id },
    ]);
    expect(exitStatus(await verify())).toBe(0);
  });

  const { sessionId: other } = bystander;
  const emptyOther = (sql: Sql) => editBlocks(sql, (frame) => (frame.includes(other) ? "" : frame));
  const both = (text: string) => (sql: Sql) => emptyOther(sql).then(() => sql.script(text));
  const TOMBSTONE = "name = 'session_erased'";
  const editEvents = (edit: (events: any[]) => unknown) => async (sql: Sql) => {
    for (const { batch, body } of await sql.query<any>("table ledger.events")) {
      const edited = JSON.stringify(edit(eventsOf(body)) ?? eventsOf(body));
      if (edited === JSON.stringify(eventsOf(body))) continue;
      await sql.query("update ledger.events set body = $2 where batch = $1", [batch, compress(Buffer.from(edited))]);
    }
  };

  test.each<[string, string | ((sql: Sql) => Promise<unknown>), string, string?]>([
    ["another session's frames emptied", emptyOther, "record_missing", other],
    [
      "that, with the tombstone moved to it",
      both(`update ledger.notices set session_id = '${other}' where ${TOMBSTONE}`),
      "notice_altered",
      other,
    ],
    [
      "that, with a copy of the tombstone",
      both(`set local session_replication_role = replica; insert into ledger.notices
        select 'copy', seq, at, name, severity, '${other}', message, details from ledger.notices where ${TOMBSTONE}`),
      "notice_altered",
      other,
    ],
    [
      "that, with a tombstone written against a hold",
      both(
        `set local session_replication_role = replica; select ledger.set_hold('${other}', true, '', ''); select ledger.add_custody_notice('session_erased', '${other}', '', '{"records": 99}')`,
      ),
      "record_missing",
      other,
    ],
    ["the tombstone removed", `delete from ledger.notices where ${TOMBSTONE}`, "notice_altered", id],
    [
      "its reason changed",
      `update ledger.notices set details = replace(details, 'asked', 'paid') where ${TOMBSTONE}`,
      "notice_altered",
      id,
    ],
    [
      "a digest changed",
      "update ledger.trails set entries = overlay(entries placing sha256('') from 41) where first = 1",
      "anchor_mismatch",
      id,
    ],
    ["the erased session called verified", "update ledger.sessions set verdict = 'verified'", "derived_mismatch", id],
    ["another session called erased", "update ledger.sessions set verdict = 'erased'", "derived_mismatch", other],
    ["a hold removed", "delete from ledger.notices where name = 'hold_added'", "notice_altered"],
    ["other quarantined bytes removed", "update ledger.quarantine set bytes = null", "batch_altered"],
    [
      "another session's events erased",
      editEvents((events) => withoutSessions(events, new Set([other]))),
      "batch_altered",
    ],
    [
      "another session's events passed off as the erased one's",
      editEvents((events) => withoutSessions(events, new Set([other]))?.map((event) => ({ ...event, sessionId: id }))),
      "batch_altered",
    ],
    [
      "an event changed beside erased ones",
      editEvents((events) =>
        events.map((event) =>
          event.outcome === "violated" || event.kind === "finding" ? { ...event, time: 0 } : event,
        ),
      ),
      "batch_altered",
    ],
  ])("is no cover for %s", async (_, tamper, fault, broken) => {
    const all = await verifiedAfter(root, roles.worker.dataDir, tamper);
    expect([exitStatus(all), storageFaults(all)]).toEqual([1, expect.arrayContaining([fault])]);
    if (!broken) return;
    const one = await verifiedAfter(root, roles.worker.dataDir, tamper, { sessionIds: [broken] });
    expect(one.verdicts[broken]).toBe("broken");
  });
});

test("an erasure that is cut off at any point is reported as unfinished, and can be run again", async () => {
  for (let allowed = 1, finished = false; !finished; allowed++) {
    const session = ended(marked(`CUTOFF${allowed}`));
    const stray = JSON.stringify(envelopeLog([session.records[3]])[1]);
    await ingest([...linesOf(session), `CUTOFF${allowed} ${session.sessionId}`], [stray]);
    let left = allowed;
    const dying: Database = {
      ...asEraser,
      transaction: (work) => (left-- > 0 ? asEraser.transaction(work) : Promise.reject(new Error("killed"))),
    };
    finished = await erase(dying, await plan(session.sessionId), WARRANT).then(
      () => true,
      () => false,
    );
    expect(allowed > 1 || !finished).toBe(true);
    if (!finished) {
      expect(await codesOf(session.sessionId)).toContain("erasure_unfinished");
      await eraseNow(session.sessionId);
    }
    expect(await tablesWith(root, `CUTOFF${allowed}`)).toEqual([]);
  }
  await ingest();
  expect(exitStatus(await verify())).toBe(0);
});

test("a stray answer is known by a request id in upper case too", async () => {
  const session = marked("UPPER");
  const { requestId, record } = session.send("steps/userMessage", { content: [] }, { result: { reasoning: "UPPER" } });
  const upper = (line: string) => line.replaceAll(requestId, requestId.toUpperCase());
  await ingest(linesOf(session).map(upper), [upper(JSON.stringify(envelopeLog([record])[1]))]);
  await eraseNow(session.sessionId);
  expect(await tablesWith(root, "UPPER")).toEqual([]);
});

test("an unreadable message that lies in another session's record is reported, and not stored again", async () => {
  const [gone, carrier] = [marked("UNREAD"), marked("CARRIER")];
  const unread = {
    jsonrpc: "2.0",
    id: 99,
    method: "steps/userMessage",
    params: { session: gone.sessionId, UNREAD: 1 },
  };
  const mixed = (at: number, text: string) => {
    const [record] = inBatches(linesOf(carrier).slice(at, at + 1)).map((line) => JSON.parse(line));
    return JSON.stringify({ ...record, request: [record.request, { ...unread, text }].flat() });
  };
  await ingest(linesOf(gone), [mixed(0, "")]);
  expect((await plan(gone.sessionId)).copies_kept).toEqual([carrier.sessionId]);
  await eraseNow(gone.sessionId);
  await ingest([mixed(1, "LATER")]);
  expect(await tablesWith(root, "LATER")).toEqual([]);
  await eraseNow(carrier.sessionId);
  expect(await tablesWith(root, "UNREAD")).toEqual([]);
});

test("subagents stay unless asked for, and a parent cannot bring an erased one back", async () => {
  const [child, second] = [ended(marked("CHILD")), ended(marked("SECOND"))];
  const parent = marked("PARENT");
  for (const { sessionId, chain } of [child, second]) {
    parent.send("steps/subagentStart", { subagent_session_id: sessionId, parent_session_id: parent.sessionId });
    parent.send("steps/subagentStop", { subagent_session_id: sessionId, final_chain_hash: chain.head });
  }
  await ingest(linesOf(child), linesOf(second));
  await eraseNow(child.sessionId);
  await ingest(linesOf(ended(parent)));
  expect((await verify(parent.sessionId, child.sessionId)).verdicts).toEqual({
    [parent.sessionId]: "verified",
    [child.sessionId]: "erased",
  });
  expect((await plan(parent.sessionId)).subagents_kept).toEqual([second.sessionId]);
  await eraseNow(parent.sessionId, { subagents: true });
  for (const canary of ["CHILD", "SECOND", "PARENT"]) expect(await tablesWith(root, canary)).toEqual([]);
});

test("a standing finding, which names an agent, goes with its last session", async () => {
  const { lines, incidents } = traffic({ sessions: 1, steps: 20, plant: ["clock_skew"] });
  await ingest(lines);
  expect(await root.query("select sessions from ledger.standing")).toEqual([{ sessions: 1 }]);
  await eraseNow(incidents.clock_skew!.sessionId);
  expect(await root.query("table ledger.standing")).toEqual([]);
});

test("erasers that rewrite the same blocks at once do not undo each other", async () => {
  const sessions = ["RACING1", "RACING2", "RACING3"].map((canary) => ended(marked(canary)));
  await ingest(zip(...sessions.map((session) => linesOf(session))));
  await Promise.all(sessions.map(({ sessionId }) => eraseNow(sessionId)));
  expect(await tablesWith(root, "RACING")).toEqual([]);
});

test("a running worker, with the session in its cache, stores nothing more of it from any source", async () => {
  const [live, neighbour] = [ended(marked("STILLLIVE")), ended(marked("NEIGHBOUR"))];
  const topic = await freshTopic();
  const send = (lines: string[]) =>
    produce(
      topic,
      lines.map((value) => ({ value })),
    );
  const token = (await roles.owner.run("tokens", "create", "sender", "--json")).json.token;
  const kafka = ["--kafka-brokers", services.kafkaBrokers.join(), "--kafka-topic", topic, "--kafka-group", topic];
  const worker = startWorker([...roles.worker.args, ...kafka, "--port", "0"]);
  const stepsOf = async ({ sessionId }: typeof live) =>
    (await root.query<any>("select steps from ledger.sessions where id = $1", [sessionId]))[0]?.steps;
  await send(zip(linesOf(live).slice(0, 4), linesOf(neighbour).slice(0, 4)));
  await eventually(async () => (await stepsOf(live)) === 3, "the first steps");

  await Promise.all([eraseNow(live.sessionId), send(linesOf(live).slice(4))]);
  await send([...linesOf(live), ...linesOf(neighbour).slice(4)]);
  const url = await eventually(() => /http:\/\/127\.0\.0\.1:\d+/.exec(worker.log())?.[0], "the port");
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/x-ndjson" };
  expect((await fetch(`${url}/v1/records`, { method: "POST", headers, body: linesOf(live).join("\n") })).ok).toBe(true);
  await eventually(async () => (await stepsOf(neighbour)) === 6, "the last steps");
  expect(await worker.stop()).toBe(0);
  expect(await tablesWith(root, "STILLLIVE")).toEqual([]);

  // Again from another topic, through `ship`, with a line that comes in pieces.
  live.send("steps/userMessage", { content: [{ type: "text", value: "STILLLIVE ".repeat(150_000) }] });
  const withheld = async () => (await root.query("select from ledger.quarantine where code = 'session_erased'")).length;
  const [before, second] = [await withheld(), await freshTopic()];
  const secondKafka = kafka.map((option) => (option === topic ? second : option));
  const shipped = await acsTrail([
    "ship",
    fileOf(`${linesOf(live).join("\n")}\n`),
    "--once",
    ...secondKafka.slice(0, 4),
    "--data-dir",
    scratch(),
  ]);
  expect(shipped.status, shipped.stderr).toBe(0);
  const next = startWorker([...roles.worker.args, ...secondKafka]);
  await eventually(async () => (await withheld()) === before + live.records.length, "the shipped lines");
  expect(await next.stop()).toBe(0);
  expect(await tablesWith(root, "STILLLIVE")).toEqual([]);
  const all = await verify();
  expect([exitStatus(all), all.verdicts[live.sessionId], all.verdicts[neighbour.sessionId]]).toEqual([
    0,
    "erased",
    "verified",
  ]);
});

test("a record of two sessions goes only when that is asked for, and the other is then unproven, not broken", async () => {
  const [first, second] = [ended(marked("FIRST")), ended(marked("OTHER"))];
  const mixed = inBatches(zip(linesOf(first), linesOf(second)));
  await ingest(mixed.slice(0, 3));
  await expect(plan(first.sessionId)).rejects.toThrow(`also hold messages of "${second.sessionId}"`);
  await root.query("select ledger.set_hold($1, true, 'case', 'counsel')", [second.sessionId]);
  await expect(plan(first.sessionId, { shared: true })).rejects.toThrow("legal hold");
  await root.query("select ledger.set_hold($1, false, 'closed', 'counsel')", [second.sessionId]);

  await eraseNow(first.sessionId, { shared: true });
  await ingest(mixed.slice(3));
  expect(await tablesWith(root, "FIRST")).toEqual([]);
  const all = await verify();
  expect([exitStatus(all), all.verdicts[first.sessionId], all.verdicts[second.sessionId]]).toEqual([
    3,
    "erased",
    "unverifiable",
  ]);
  expect(new Set(await codesOf(second.sessionId))).toEqual(new Set(["records_erased"]));
  // Its later steps were still audited.
  expect(await root.query("select rule from acs.findings where session_id = $1", [second.sessionId])).toContainEqual({
    rule: "deny_violated",
  });
});

test("the tombstone of a session whose records were tampered with says broken", async () => {
  const session = ended(marked("DAMAGED"));
  await ingest(linesOf(session));
  await root.transaction((sql) => editBlocks(sql, (frame) => frame.replaceAll("DAMAGED", "DAMAGEd")));
  await eraseNow(session.sessionId);
  await ingest();
  expect((await verify(session.sessionId)).sessions[0]!.faults[0]!.message).toContain("Its verdict was then: broken");
});

test("forgetting an erased session's names does not read every step", async () => {
  await ingest(traffic({ seed: "many", sessions: 2, steps: 2000 }).lines);
  await root.query("analyze ledger.steps, ledger.step_kinds, ledger.step_actors");
  const [{ read, steps }] = await root.transaction(async (sql) => {
    const count = `select sum(pg_stat_get_xact_tuples_returned(oid))::int as read,
      (select reltuples from pg_class where oid = 'ledger.steps'::regclass) as steps from pg_class
      where oid = 'ledger.steps'::regclass or oid in (select indexrelid from pg_index where indrelid = 'ledger.steps'::regclass)`;
    const [before] = await sql.query<any>(count);
    await sql.query("select ledger.forget_unused_names()");
    return (await sql.query<any>(count)).map((after) => ({ ...after, read: after.read - before.read }));
  });
  expect(read).toBeLessThan(steps / 2);
});
