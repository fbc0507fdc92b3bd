import { rmSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { type DemoResult, runDemo } from "../../app/demo.js";
import { UserError } from "../../model/errors.js";
import { httpKeys } from "../../sources/http/settings.js";
import { breakdown, printJson, printLines, terminalLog } from "../output.js";
import type { Call } from "../program.js";
import { statusText } from "./status.js";

interface Options {
  dataDir?: string;
  port?: string;
  serve: boolean;
}

export async function demo({ options: { dataDir, port, serve, json } }: Call<Options>): Promise<undefined> {
  const asked = httpKeys.port.safeParse(port === undefined ? undefined : Number(port || Number.NaN));
  if (!asked.success) throw new UserError("--port must be a whole number up to 65535.");
  const folder = dataDir ?? (await mkdtemp(join(tmpdir(), "acs-trail-demo-")));
  if (dataDir === undefined) process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  // Until it serves, and at a second signal, there is nothing to wind down.
  let stopping: AbortController | undefined;
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () =>
      stopping?.signal.aborted === false ? stopping.abort() : process.exit(128 + constants.signals[signal]),
    );
  }

  await runDemo({ folder, keepStore: dataDir !== undefined, log: terminalLog }, async (result, store) => {
    const { planted, status, report, findings } = result;
    const print = (link?: string) =>
      json
        ? printJson({ planted, status, findings, ...report, console_url: link })
        : printLines([...demoText(result, dataDir), ...(link ? ["", `The console, until Ctrl-C: ${link}`] : [])]);
    if (!serve) return print();
    const { serveDemo } = await import("../../service/demo.js");
    stopping = new AbortController();
    await serveDemo(store, asked.data, print, stopping.signal);
  });
}

function demoText({ planted, status, report, findings, hmacKey }: DemoResult, dataDir: string | undefined): string[] {
  const sessions = new Map(report.sessions.map((session) => [session.session_id, session]));
  const width = Math.max(...planted.map(({ name }) => name.length)) + 2;
  const row = (name: string, id: string, verdict: string, found: string) =>
    `${name.padEnd(width)}${id.padEnd(10)}${verdict.padEnd(12)}${found}`;
  const incidents = planted.map(({ name, sessionId }) => {
    const { verdict = "", faults = [], outcomes = {} } = sessions.get(sessionId) ?? {};
    const rules = new Set(findings.filter(({ session_id: id }) => id === sessionId).map(({ rule }) => rule));
    const notable = breakdown({ ...outcomes, decided: undefined });
    const found = [[...rules].join(", "), faults[0]?.code, notable !== "none" && notable];
    return row(name, sessionId.slice(0, 8), verdict, found.filter(Boolean).join("; "));
  });
  const broken = report.sessions.find(({ verdict }) => verdict === "broken")?.session_id;
  const next =
    dataDir === undefined
      ? ["To keep the ledger, the OCSF events and the spans, run the demo with --data-dir DIR."]
      : [
          `The OCSF events are in ${join(dataDir, "ocsf.jsonl")}, and the spans in ${join(dataDir, "spans.jsonl")}. Try:`,
          `  acs-trail verify --session ${broken} --data-dir ${dataDir} --hmac-key ${hmacKey}`,
        ];
  return [
    "",
    row("Planted", "Session", "Verdict", "Findings; first fault; outcomes"),
    ...incidents.sort(),
    "",
    ...statusText(status),
    "",
    ...next,
  ];
}
