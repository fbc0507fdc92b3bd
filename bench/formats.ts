// Each producer's format against the native record, in time for each byte.
import { createHash, randomUUID } from "node:crypto";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { simulate } from "../src/simulate/traffic.js";
import { scratch } from "../test/support/cli.js";
import { KEY, keyOption } from "../test/support/pipeline.js";
import { auditLine, chainLog, envelopeLog, goEvent, hostLine } from "../test/support/producer-logs.js";
import { withDatabase } from "./database.js";
import { ledgerOptions } from "./job.js";
import { agree, median, ROUNDS, spread, table, target, timed } from "./measure.js";

const TRAFFIC = { sessions: 200, steps: 30_000, key: KEY, seed: "formats" };

export async function formats() {
  const [key, folder] = [keyOption(), scratch()];
  const texts = (options = {}) => Array.from(simulate({ ...TRAFFIC, ...options }), ({ text }) => text);
  const saved = (name: string, lines: any[]) => {
    writeFileSync(
      join(folder, name),
      lines.map((line) => `${typeof line === "string" ? line : JSON.stringify(line)}\n`).join(""),
    );
    return join(folder, name);
  };
  const native = texts();
  const records = native.map((text) => JSON.parse(text));
  // The short formats get more lines, so that start-up weighs as little for them.
  const steps = [1, 2, 3].flatMap(() =>
    records.map(({ request: { method, params }, observed_at }) => ({
      request: { method, params: { ...params, request_id: randomUUID() } },
      observed_at,
      ids: { session_id: params.metadata.session_id, method },
    })),
  );
  const about = ({ request, ids }) => ({ ...ids, request_id: request.params.request_id });
  const files: Record<string, string> = {
    native: saved("native", native),
    gateway_transcript: saved("transcript", texts({ format: "transcript" })),
    envelope_log: saved("envelopes", envelopeLog(records)),
    ts_chain_log: saved("chain", chainLog(steps)),
    ts_host_audit: saved(
      "host",
      steps.map((step, at) =>
        hostLine({
          seq: at + 1,
          ...about(step),
          rpc_id: randomUUID(),
          failure: { kind: "transport", message: "Unable to connect. Is the computer able to access the url?" },
        }),
      ),
    ),
    go_event_log: saved(
      "events",
      steps.map((step, at) =>
        goEvent({
          seq: at + 1,
          kind: "ask_substituted",
          ...about(step),
          message: "ask is not enabled, so the step was denied",
        }),
      ),
    ),
    acs_audit: saved(
      "audit",
      steps.map((step) =>
        auditLine("decision_applied", {
          ...about(step),
          epoch: 1,
          tool: "shell",
          call_id: randomUUID(),
          decision: "allow",
          guardian_decision: "allow",
          reason_codes: [],
          cause: null,
          failure_class: null,
        }),
      ),
    ),
    agt: saved("agt", toolkitLog(steps)),
  };
  files.otlp = saved("otlp", await traces(files.native!, key));

  const measures = () => new Map(Object.keys(files).map((name) => [name, [] as number[]]));
  const [rates, converted, ingested, peaks] = [measures(), measures(), measures(), measures()];
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, path] of Object.entries(files)) {
      const expectStatus = ["native", "gateway_transcript"].includes(name) ? 0 : 3;
      const { seconds, stdout } = await timed(["verify", path, "--json", ...key], { expectStatus });
      const { unreadable, unpaired, sessions } = JSON.parse(stdout);
      agree(`records of ${name} that were not read`, unreadable + unpaired, 0);
      agree(`sessions of ${name}`, sessions.length, name === "agt" ? 1 : TRAFFIC.sessions);
      const megabytes = statSync(path).size / 1e6;
      rates.get(name)!.push(megabytes / seconds);
      if (round > 0) continue;
      converted.get(name)!.push(megabytes / (await timed(["convert", path, "--to", "ocsf", ...key])).seconds);
      const run = await withDatabase(({ url }) => timed(["ingest", path, ...ledgerOptions(url, scratch()), ...key]));
      ingested.get(name)!.push(megabytes / run.seconds);
      peaks.get(name)!.push(run.megabytes);
    }
  }
  const cost = (name: string) => median(rates.get("native")!) / median(rates.get(name)!);
  table("Each format; start-up included. `convert` and `ingest` run once", [
    [
      "Format",
      "MB",
      "`verify`, MB/s",
      "Time for each byte, native = 1",
      "`convert`, MB/s",
      "`ingest`, MB/s",
      "Peak MB",
    ],
    ...[...rates].map(([name, values]) => [
      `\`${name}\``,
      statSync(files[name]!).size / 1e6,
      spread(values),
      cost(name),
      ...[converted, ingested, peaks].map((one) => spread(one.get(name)!)),
    ]),
  ]);
  const worst = Math.max(...[...rates.keys()].map(cost));
  target("times the native record's cost for each byte, in the slowest format, at most 2", worst, worst <= 2);
}

/** As the toolkit's npm package chains its entries. */
function toolkitLog(steps) {
  let previousHash = "0".repeat(64);
  return steps.map(({ observed_at: timestamp }, at) => {
    const entry = {
      timestamp,
      agentId: `did:agentmesh:agent-${at % 7}`,
      action: "data.read",
      decision: "allow",
      previousHash,
    };
    previousHash = createHash("sha256").update(JSON.stringify(entry)).digest("hex");
    return { ...entry, hash: previousHash };
  });
}

/** Our own spans under another scope, one export request for each, as the TypeScript Guardian writes them. */
async function traces(nativeFile: string, key: string[]) {
  const { stdout } = await timed(["convert", nativeFile, "--to", "otlp", ...key], { keep: Number.POSITIVE_INFINITY });
  return stdout
    .trim()
    .split("\n")
    .flatMap((line) => {
      const [{ resource, scopeSpans }] = JSON.parse(line).resourceSpans;
      return scopeSpans[0].spans.map((span) => ({
        resourceSpans: [{ resource, scopeSpans: [{ scope: { name: "guardian" }, spans: [span] }] }],
      }));
    });
}
