import { expect, test } from "vitest";
import { Committer } from "../../src/app/commit.js";
import { Ingest } from "../../src/app/ingest.js";
import { finishStreams } from "../../src/app/sweep.js";
import { eventsOf } from "../../src/ledger/events.js";
import { migrate } from "../../src/ledger/migrate.js";
import { unpackSession } from "../../src/ledger/session-state.js";
import { toOtlpJson } from "../../src/map/otlp-json.js";
import { toSpans } from "../../src/map/spans.js";
import { Audit } from "../support/audit.js";
import { quiet } from "../support/custody.js";
import { checkingWith, KEY, traffic, withDatabase } from "../support/ledger.js";
import { freshDatabase } from "../support/services.js";

const { keyring, policy } = checkingWith(KEY.secret);

const rawsOf = (lines: string[], first: number) =>
  lines.map((line, index) => ({
    origin: { stream: "s", position: first + index, sender: "test" },
    receivedAt: Date.now(),
    bytes: Buffer.from(line),
  }));

const eventsInMemory = (lines: string[]) =>
  new Audit({ keys: keyring.keys }).take(lines, { sender: "test", stream: "s" }).finish().events;

function asSpan(line: string): string {
  const spans = eventsInMemory([line]).flatMap(toSpans);
  return JSON.stringify(toOtlpJson(spans, {})).replace('"acs-trail"', '"guardian"');
}

/** Each step first comes in a form that has to wait, and a third of them come whole much later, or soon after. */
function longWait(seed: string): string[] {
  const [handshake, ...rest] = traffic({ sessions: 1, steps: 300, seed }).lines;
  const steps = rest.filter((line) => JSON.parse(line).request);
  const lines = steps.flatMap((line, index) => {
    const { request } = JSON.parse(line);
    const failure = { class: "timeout", posture: "fail_open", reported_by: "observed_agent" };
    const ids = { session_id: request.params.metadata.session_id, request_id: request.params.request_id };
    const response = { jsonrpc: "2.0", id: request.id, error: { code: -32004, message: "Refused" } };
    const forms = [
      { request },
      { ...ids, method: request.method, failure, observed_at: request.params.timestamp },
      { request, response, failure },
    ];
    const whole = index % 3 === 0 ? steps[index - (index % 2 === 0 ? 5 : 120)] : undefined;
    const form = forms[index % 5];
    return [form ? JSON.stringify(form) : asSpan(line), ...(whole ? [whole] : [])];
  });
  return lines.toSpliced(250, 0, handshake!);
}

/** A finding takes a place in the trail, so records are numbered otherwise, and it is updated when a batch ends. */
const comparable = (events: any[]) =>
  JSON.parse(
    JSON.stringify(
      events.filter(({ kind }) => kind !== "finding"),
      (name, value) => (name === "source" ? undefined : value),
    ),
  );

test.each([1, 7, 40])("steps that wait leave as they would in memory, in batches of up to %i", async (most) => {
  const lines = longWait(`${most}`);
  await withDatabase(await freshDatabase(), async (database) => {
    await migrate(database);
    const committer = new Committer(database, policy, { graceMs: 60_000, idleMs: 60_000 });
    const ingest = new Ingest({ database, committer, keyring, log: quiet, patient: false, onCommit() {} });
    const writer = await ingest.open("s");
    for (let at = 0, turn = 0; at < lines.length; turn++) {
      const some = lines.slice(at, at + 1 + ((turn * 3) % most));
      await writer.write(rawsOf(some, at), at + some.length);
      await writer.flush();
      at += some.length;
    }
    const [{ state }] = await database.query<any>("select state from ledger.sessions");
    const { waiting } = unpackSession(state).session;
    expect(waiting.length).toBeGreaterThan(60);
    // The row is written with every batch, so it must not grow by the steps themselves.
    expect(JSON.stringify(waiting).length / waiting.length).toBeLessThan(120);

    await finishStreams(database, ingest, ["s"]);
    const bodies = await database.query<any>("select body from ledger.events order by batch");
    expect(comparable(bodies.flatMap(({ body }) => eventsOf(body)))).toEqual(comparable(eventsInMemory(lines)));
    expect(await database.query(`select from ledger.steps where state like '%"waiting"%'`)).toEqual([]);
  });
});
