import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { asObject, type Json } from "../../src/acs/json.js";
import { DECISIONS } from "../../src/acs/protocol.js";
import { METHODS } from "../../src/simulate/messages.js";
import { INCIDENT_NAMES, simulate } from "../../src/simulate/traffic.js";
import { audit, KEY } from "../support/audit.js";
import { hasPublicData, publicData } from "../support/public-data.js";

const options = { sessions: 60, steps: 2500, key: KEY, failureRate: 0.05, plant: INCIDENT_NAMES };
const traffic = [...simulate(options)].map(({ text }) => text);

describe.skipIf(!hasPublicData)("upstream's data", () => {
  const keys = { secrets: new Map([["lab", [Buffer.from("lab-test-secret-0123456789abcdef0123456789abcdef")]]]) };
  const lines = (name: string) =>
    readFileSync(publicData("acs/samples", `gateway-${name}.jsonl`), "utf8")
      .trim()
      .split("\n");

  it.each([
    ["session_end", "verified", 6, 2, /^3a9eea81.*5073b5$/],
    ["in_flight", "incomplete", 5, 1, /^f6e1d532.*c0ee26$/],
  ])("the transcript %s is %s, and unverifiable without the key", (name, verdict, valid, entries, head) => {
    expect(audit(lines(name), { keys }).reports).toMatchObject([
      { verdict, entries, signatures: { valid }, chain_head: expect.stringMatching(head) },
    ]);
    expect(audit(lines(name), { keys: {} }).reports).toMatchObject([{ verdict: "unverifiable" }]);
  });

  it("the request in flight is unresolved", () => {
    const [report] = audit(lines("in_flight"), { keys }).reports;
    expect(report?.faults).toContainEqual(expect.objectContaining({ code: "answer_missing", line: 5 }));
    expect(report?.outcomes.unresolved).toBe(1);
  });

  it("the OCSF validator accepts the events of every method, disposition and incident", () => {
    const run = audit(traffic);
    expect(run.rows.map(({ method }) => method)).toEqual(expect.arrayContaining(METHODS));
    expect(run.rows.map(({ decision }) => decision)).toEqual(expect.arrayContaining([...DECISIONS]));
    const folder = mkdtempSync(join(tmpdir(), "acs-trail-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const file = join(folder, "events.jsonl");
    writeFileSync(file, run.ocsf.map((event) => `${JSON.stringify(event)}\n`).join(""));
    const { status, stdout, stderr } = spawnSync(process.execPath, [publicData("ocsf/validate.mjs"), file]);
    expect(status, `${stdout}${stderr}`.slice(0, 2000)).toBe(0);
  });
});

it("no content reaches an event, a span or a report", () => {
  const content =
    /^(value|content|raw|raw_command|arguments|query|text|question|message|modified_content|parameter_overrides|echo|data|description)$/;
  const planted = new Set<string>();
  const plant = (value: Json, path: string, inside: boolean): Json => {
    if (typeof value === "string" && inside) return planted.add(path) && `CANARY(${path})`;
    if (Array.isArray(value)) return value.map((item) => plant(item, path, inside));
    if (typeof value !== "object" || value === null) return value;
    const members = Object.entries(value).map(([key, member]) => {
      // Provenance, content types and digests describe content, and ACS exports them.
      if (["provenance", "type", "digest", "signature"].includes(key)) return [key, member];
      return [key, plant(member, `${path}.${key}`, inside || content.test(key))];
    });
    return Object.fromEntries(members);
  };
  const run = audit(traffic.map((line) => (line.endsWith("}") ? asObject(plant(JSON.parse(line), "", false)) : line)));
  const exported = JSON.stringify([
    run.events,
    run.spans,
    run.ocsf,
    run.reports,
    run.rows,
    run.problems,
    [...run.desk.sessions()],
  ]);
  expect(planted.size).toBeGreaterThan(15);
  expect([...new Set(exported.match(/CANARY\([^)]*\)/g))]).toEqual([]);
});
