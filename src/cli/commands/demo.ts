import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type DemoResult, runDemo } from "../../app/demo.js";
import { breakdown, printJson, printLines, terminalLog } from "../output.js";
import type { Call } from "../program.js";
import { statusText } from "./status.js";

export async function demo({ options: { dataDir, json } }: Call<{ dataDir?: string }>): Promise<undefined> {
  const folder = dataDir ?? (await mkdtemp(join(tmpdir(), "acs-trail-demo-")));
  try {
    const result = await runDemo(folder, dataDir !== undefined, terminalLog);
    const { planted, status, report } = result;
    await (json ? printJson({ planted, status, ...report }) : printLines(demoText(result, dataDir)));
  } finally {
    if (dataDir === undefined) await rm(folder, { recursive: true, force: true });
  }
}

function demoText({ planted, status, report, hmacKey }: DemoResult, dataDir: string | undefined): string[] {
  const sessions = new Map(report.sessions.map((session) => [session.session_id, session]));
  const row = (name: string, id: string, found: string) => `${name.padEnd(20)}${id.padEnd(38)}${found}`;
  const incidents = planted.map(({ name, sessionId }) => {
    const { verdict, faults = [], outcomes = {} } = sessions.get(sessionId) ?? {};
    const notable = breakdown({ ...outcomes, decided: undefined });
    return row(name, sessionId, [verdict, faults[0]?.code, notable !== "none" && notable].filter(Boolean).join("; "));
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
    row("Planted", "Session", "Verdict; first fault; outcomes"),
    ...incidents.sort(),
    "",
    ...statusText(status),
    "",
    ...next,
  ];
}
