import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { toLines } from "../../src/simulate/records.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { leaks, poisoned, SECRET } from "../support/canary.js";
import { eventually, scratch, startWorker } from "../support/cli.js";
import { fileOf, KEY, Ledger } from "../support/ledger.js";
import { delivered, produce, workerSetup } from "../support/pipeline.js";
import { hasPublicData, publicData } from "../support/public-data.js";
import { freshTopic, services } from "../support/services.js";

const CALL = "steps/toolCallRequest";
const configOf = (sinks: object) => ["--config", fileOf(JSON.stringify({ sinks }))];
const eventsIn = (file: string) =>
  readFileSync(file, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

test.each(["native", "transcript"] as const)(
  "ingest, convert, replay and status leak nothing of a %s log",
  async (format) => {
    const ledger = await Ledger.fresh();
    const input = fileOf(poisoned(format).lines);
    const [plain, included] = [join(scratch(), "ocsf.jsonl"), join(scratch(), "included.jsonl")];
    // A sink that takes content runs beside the others, on the same events in memory.
    const sinks = configOf({
      included: { type: "file", path: included, content: "include" },
      plain: { type: "file", path: plain },
    });
    const runs = [await ledger.run("ingest", input, ...sinks)];
    for (const args of [
      ["convert", input, "--to", "ocsf"],
      ["convert", input, "--to", "otlp"],
      ["replay", "--sink", "plain", "--all", ...sinks],
      ["status"],
      ["status", "--json"],
      ["verify", "--all"],
    ]) {
      runs.push(await ledger.run(...args));
    }
    expect(runs[0]).toMatchObject({ status: 0, stderr: expect.stringContaining("is quarantined") });
    expect(runs.map(({ stdout }) => stdout)).not.toContain("");
    expect(eventsIn(plain).length).toBeGreaterThan(300);
    expect(leaks(readFileSync(plain, "utf8"), ...runs.flatMap(({ stdout, stderr }) => [stdout, stderr]))).toEqual([]);
    expect(readFileSync(included, "utf8")).toContain(SECRET);
    expect(runs[1]!.stdout + runs[2]!.stdout).not.toMatch(/"ledger"|acs_trail\.ledger/);
  },
);

test("serve leaks nothing to its file, the Collector or its log", async () => {
  const { sessionId, lines } = poisoned("native");
  const [topic, ledger] = [await freshTopic(), await Ledger.fresh()];
  await produce(
    topic,
    lines.map((value) => ({ key: sessionId, value })),
  );
  const { args, env, ocsfFile } = workerSetup(topic, ledger.url, services.otlpEndpoint);
  const worker = startWorker(args, { env });
  await delivered(ledger.url, lines.length, 2);
  expect(await worker.stop()).toBe(0);

  const ownSpans = () =>
    readFileSync(services.otlpFile, "utf8")
      .split("\n")
      .filter((line) => line.includes(sessionId));
  await eventually(() => ownSpans().some((line) => line.includes("acs.agbom")), "the Collector to write the spans");
  expect(eventsIn(ocsfFile).length).toBeGreaterThan(300);
  expect(worker.log()).toContain("is quarantined");
  expect(leaks(readFileSync(ocsfFile, "utf8"), worker.log(), ...ownSpans())).toEqual([]);
});

test.each(["native", "transcript"] as const)(
  "content from a %s log honours redactions, and waits for its answer",
  async (format) => {
    const session = new SessionBuilder({ seed: format, key: KEY });
    const mail = (to: string) => ({
      tool: { name: "mail" },
      arguments: { to: { value: to } },
      raw_command: `mail ${to}`,
    });
    const redacting = (path: string) => ({
      decision: "modify" as const,
      result: { modifications: { redactions: [{ path }] } },
    });
    session.hello();
    const allowed = session.send(CALL, mail("team"));
    const redacted = session.send(CALL, mail(SECRET), redacting("/to"));
    const failed = session.send(CALL, mail(SECRET), redacting("/nowhere"));
    const late = session.request(CALL, mail(SECRET));
    session.deliver(late, { unanswered: true });

    const key = "k".repeat(32);
    const files = { included: join(scratch(), "a.jsonl"), hashed: join(scratch(), "b.jsonl") };
    const sinks = configOf({
      included: { type: "file", path: files.included, content: "include" },
      hashed: {
        type: "file",
        path: files.hashed,
        content: { mode: "hash", key_file: fileOf(`${key}\n`) },
        filter: { disposition: "allow" },
      },
    });
    const ledger = await Ledger.fresh();
    const flush = () =>
      ledger.ingest(
        session.records.splice(0).flatMap((record) => toLines(record, format)),
        ...sinks,
      );
    await flush();
    session.deliver(late, redacting("/arguments/to/value"));
    await flush();

    const contentOf = (file: string, requestId: string) =>
      eventsIn(file).flatMap(({ unmapped: { acs } }) => (acs.request_id === requestId && acs.content) || []);
    const included = (json: object, more = {}) => ({ form: "included", json: JSON.stringify(json), ...more });
    const hidden = (to: unknown) => included({ raw_command: "[REDACTED]", arguments: { to } }, { redacted: true });
    expect(contentOf(files.included, allowed.requestId)).toEqual([
      included({ raw_command: "mail team", arguments: { to: { value: "team" } } }),
    ]);
    expect(contentOf(files.included, redacted.requestId)).toEqual([hidden("[REDACTED]")]);
    expect(contentOf(files.included, failed.requestId)).toEqual([{ withheld: "redaction_failed" }]);
    expect(contentOf(files.included, late.params.request_id)).toEqual([
      { withheld: "answer_unknown" },
      hidden({ value: "[REDACTED]" }),
    ]);
    const [hashed] = contentOf(files.hashed, allowed.requestId);
    expect(JSON.parse(hashed.json).raw_command).toBe(createHmac("sha256", key).update("mail team").digest("hex"));
    expect(leaks(...Object.values(files).map((file) => readFileSync(file, "utf8")))).toEqual([]);
  },
);

test.skipIf(!hasPublicData)("content is found in a real Guardian's own log", async () => {
  const file = join(scratch(), "ocsf.jsonl");
  const ledger = await Ledger.fresh();
  await ledger.run(
    "ingest",
    publicData("acs/samples/ts-envelopes.jsonl"),
    ...configOf({ all: { type: "file", path: file, content: "include" } }),
  );
  const forms = eventsIn(file).flatMap(({ unmapped: { acs } }) =>
    acs.content ? (acs.content.form ?? acs.content.withheld) : [],
  );
  expect(forms).toContain("included");
  expect(forms).not.toContain("not_in_ledger");
});
