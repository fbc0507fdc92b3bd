import { appendFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Committer } from "../../src/app/commit.js";
import { Ingest } from "../../src/app/ingest.js";
import { finishStreams } from "../../src/app/sweep.js";
import { migrate } from "../../src/ledger/migrate.js";
import { Random } from "../../src/simulate/random.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { INCIDENT_NAMES } from "../../src/simulate/traffic.js";
import { audit, CALL, call, flakySession, PATIENCE, RULE_OF_TWO, refusal, scripted } from "../support/audit.js";
import { checkingWith, fileOf, KEY, Ledger, traffic, withDatabase } from "../support/ledger.js";
import { freshDatabase } from "../support/services.js";

const rules = { rule_of_two: RULE_OF_TWO };
const { keyring } = checkingWith(KEY.secret);
const log = { info() {}, warn() {}, error() {} };
const STREAMS = ["guardian-a", "guardian-b", "agents"];

const FINDINGS = `select s.id, rule, episode, severity, count, request_id, description from (
    select distinct on (session_key, rule, episode) * from ledger.findings order by session_key, rule, episode, record desc
  ) f join ledger.sessions s on s.key = f.session_key where change <> 'retracted'`;

/** Deals the lines over three streams, and takes runs of them in turn. A new worker takes over now and then. */
async function ingestUnevenly(database, lines: string[], random: Random) {
  const exported: any[] = [];
  const onCommit = ({ events }) => exported.push(...events.filter(({ kind }) => kind === "finding"));
  const newWorker = () =>
    new Ingest({
      database,
      committer: new Committer(database, {}, PATIENCE, rules),
      keyring,
      log,
      patient: false,
      onCommit,
    });
  const queues = STREAMS.map(() => [] as string[]);
  for (const line of lines) queues[line.startsWith('{"request"') ? random.integer(0, 1) : 2]!.push(line);

  let worker = newWorker();
  while (queues.some(({ length }) => length > 0)) {
    const index = random.chance(0.6) ? 0 : random.integer(1, 2);
    const [stream, texts] = [STREAMS[index]!, queues[index]!.splice(0, random.integer(1, 80))];
    if (texts.length === 0) continue;
    if (random.chance(0.3)) worker = newWorker();
    const writer = await worker.open(stream);
    const first = writer.committed ?? 0;
    const raws = texts.map((text, at) => ({
      origin: { stream, position: first + at, sender: "test" },
      receivedAt: Date.now(),
      bytes: Buffer.from(text),
    }));
    await writer.write(raws, first + raws.length);
    await writer.flush();
    // Every grace period runs out, so findings are raised that later records must retract.
    if (random.chance(0.15)) await finishStreams(database, worker, STREAMS);
  }
  await finishStreams(database, worker, STREAMS);
  return exported;
}

test("the final findings depend neither on how sources interleave nor on restarts", async () => {
  const property = fc.asyncProperty(fc.nat(), async (seed) => {
    const plant = [...INCIDENT_NAMES, "clock_skew", "unevaluated_method"] as const;
    const { lines } = traffic({ seed, sessions: 36, steps: 1100, hosts: 1, failureRate: 0.1, plant });
    const inMemory = audit(lines, { rules, keys: { secrets: new Map([[KEY.id, [KEY.secret]]]) } });
    const expected = inMemory.standing.map((one) =>
      [one.sessionId, one.rule, one.episode, one.severity, one.count, one.requestId ?? null, one.description].join(" "),
    );
    const open = (events) => {
      const name = ({ sessionId, finding: { rule, episode } }) =>
        `${rule} ${episode === "session" ? sessionId : episode}`;
      const last = new Map(events.map((event) => [name(event), event.change]));
      return [...last].flatMap(([one, change]) => (change === "retracted" ? [] : one)).sort();
    };

    await withDatabase(await freshDatabase(), async (database) => {
      await migrate(database);
      const exported = await ingestUnevenly(database, lines, new Random(seed));
      const stored = await database.query<object>(FINDINGS);
      expect(stored.map((row) => Object.values(row).join(" ")).sort()).toEqual(expected.sort());
      expect(open(exported)).toEqual(open(inMemory.findings));
      expect(exported.filter(({ change }) => change === "retracted").length).toBeGreaterThan(0);
      const skews = exported.filter(({ finding }) => finding.rule === "clock_skew");
      expect([skews.length, expected.filter((one) => one.includes(" clock_skew ")).length]).toEqual([1, 2]);
    });
  });
  await fc.assert(property, { seed: 6, numRuns: 3, endOnFailure: true });
});

test("a worker finds the pings that mask failures in its stored rows, though the handshake comes last", async () => {
  const { records, masked } = flakySession(9, { key: KEY });
  const lines = records.map((record) => JSON.stringify(record)).reverse();
  await withDatabase(await freshDatabase(), async (database) => {
    await migrate(database);
    await ingestUnevenly(database, lines, new Random(9));
    const stored = await database.query<any>(`${FINDINGS} and rule = 'ping_masks_failure'`);
    const expected = audit(records, { keys: keyring.keys }).standing.find(({ rule }) => rule === "ping_masks_failure");
    expect(stored.map(({ count, request_id }) => [count, request_id])).toEqual([[masked, expected?.requestId]]);
  });
});

test("a long session's pings are weighed from all its rows, also when a tick is what ends it", async () => {
  const session = new SessionBuilder({ key: KEY });
  session.hello();
  session.start();
  for (let step = 0; step < 10_050; step++) call(session);
  call(session, refusal(-32603));
  session.ping();
  call(session, refusal(-32603));
  session.end({}, { unanswered: true });
  const raws = session.records.map((record, position) => ({
    origin: { stream: "s", position, sender: "test" },
    receivedAt: 1e12,
    bytes: Buffer.from(JSON.stringify(record)),
  }));
  await withDatabase(await freshDatabase(), async (database) => {
    await migrate(database);
    const committer = new Committer(database, {}, PATIENCE);
    const worker = new Ingest({ database, committer, keyring, log, patient: false, onCommit() {} });
    const writer = await worker.open("s");
    await writer.write(raws, raws.length);
    await writer.flush();
    for (const graces of [1, 2]) await worker.tick(1e12 + graces * PATIENCE.graceMs, [session.sessionId]);
    expect(await database.query(`${FINDINGS} and rule = 'ping_masks_failure'`)).toMatchObject([{ count: 1 }]);
  });
});

test("a policy or a rule is found in any of a verdict's references", async () => {
  const policy_references = [{ policy_id: "p1", rule_id: "r1" }, { policy_id: "p2" }, { rule_id: "r3" }];
  const { records } = scripted((session) => call(session, { decision: "deny", result: { policy_references } }), {
    key: KEY,
  });
  const ledger = await Ledger.fresh();
  await ledger.ingest(records.map((record) => JSON.stringify(record)));
  const count = async (...args: string[]) => JSON.parse(await ledger.must("steps", "--json", ...args)).length;
  expect([
    await count("--rule", "r3"),
    await count("--policy", "p2", "--by", "decision"),
    await count("--rule", "p2"),
  ]).toEqual([1, 1, 0]);
  await ledger.must("verify", "--all");
});

test("two parties' verdicts with no head conflict only until one stream is seen to hold both", async () => {
  const session = new SessionBuilder({ key: KEY });
  const request = session.request("steps/toolCallRequest", CALL);
  const [allow, deny, allowAgain, allowThrice] = ["allow", "deny", "allow", "allow"].map((decision: any) =>
    JSON.stringify(session.deliver(request, { decision, chained: false }).record),
  );
  const ledger = await Ledger.fresh();
  const guardian = fileOf([deny]);
  const found = async () =>
    JSON.parse(await ledger.must("findings", "--json")).map(({ rule, count }) => `${rule} ${count}`);

  await ledger.ingest([allow]);
  await ledger.must("ingest", guardian);
  expect(await found()).toContain("head_conflict 1");
  for (const line of [allowAgain, allowThrice]) {
    appendFileSync(guardian, `${line}\n`);
    await ledger.must("ingest", guardian);
  }
  expect(await found()).toEqual(["replay 2"]);
  expect((await ledger.run("verify", "--all", "--json")).json.sessions[0].verdict).toBe("unverifiable");
});
