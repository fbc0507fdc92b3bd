import canonicalize from "canonicalize";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { exitStatus } from "../../src/app/verify/report.js";
import { decode } from "../../src/decode/decode.js";
import { toOtlpJson } from "../../src/map/otlp-json.js";
import { PROTOBUF_ENCODING } from "../../src/sinks/otlp-encoding.js";
import { Audit, transcript } from "../support/audit.js";
import { honest, LOGS, PROTOBUF, split, WORDS } from "../support/fuzz/logs.js";
import { byteMutations, ends, listMutations, PATIENCE, runs, valueMutations } from "../support/fuzz/mutate.js";
import { envelopeLog } from "../support/producer-logs.js";

const bytesOf = (records: unknown[]) => records.map((record) => Buffer.from(JSON.stringify(record)));
const fileOf = (records: unknown[]) => Buffer.from(records.map((record) => JSON.stringify(record)).join("\n"));

const inValues = fc.record({ values: valueMutations(WORDS), list: listMutations });
const damages = fc.oneof({ weight: 3, arbitrary: inValues }, fc.record({ bytes: byteMutations }));

/** The records that a reader would get. */
const damaged = (log: unknown[], { values, list, bytes }: any): Buffer[] =>
  bytes ? split(bytes(fileOf(log))) : bytesOf(list(values(log)));

/** What Postgres would refuse in a row. */
function unstorable(row: object): [string, unknown][] {
  return Object.entries(row).filter(([, value]) =>
    typeof value === "string"
      ? value.includes("\0") || !value.isWellFormed()
      : typeof value === "number" && !Number.isFinite(value),
  );
}

/** Folds, lets time pass, judges and exports. */
function survives(feed: (run: Audit) => unknown): Audit {
  return ends(() => {
    const run = new Audit();
    feed(run);
    run.wait(2000).finish();
    const { spans } = run;
    expect(run.problems.filter(({ code }) => code === "internal_error")).toEqual([]);
    expect([...run.rows, ...run.findings.map(({ finding }) => finding)].flatMap(unstorable)).toEqual([]);
    expect(run.exportFaults).toEqual([]);
    expect(spans.filter(({ startTime, endTime }) => !(startTime > 0 && startTime <= endTime))).toEqual([]);
    JSON.stringify([run.reports, toOtlpJson(spans, {})]);
    PROTOBUF_ENCODING.request(spans, {});
    return run;
  });
}

describe("damaged logs are read, audited and exported", () => {
  test.for(Object.entries(LOGS))("%s", PATIENCE, ([format, logs]) => {
    for (const log of logs) expect(decode({ bytes: bytesOf(log).at(-1)! }).format?.name).toBe(format);
    const property = fc.property(fc.noBias(fc.nat(logs.length - 1)), damages, (index, damage) => {
      survives((run) => run.take(damaged(logs[index]!, damage)));
    });
    fc.assert(property, runs(format === "native" ? 100 : 50));
  });

  test("OTLP in protobuf", PATIENCE, () => {
    const origin = { stream: "http:a", sender: "http:a", position: 0 };
    const take = (bytes: Buffer) =>
      survives((run) => run.takeRaw({ origin, bytes, receivedAt: run.now, encoding: "otlp_protobuf" }));
    expect(take(PROTOBUF).rows).not.toEqual([]);
    fc.assert(
      fc.property(byteMutations, (damage) => void take(damage(PROTOBUF))),
      runs(150),
    );
  });
});

/** The envelopes of the steps and their verdicts, wherever in the records they stand. */
function signedParts(records: Buffer[]): Set<string> {
  const parts = new Set<string>();
  for (const record of records) {
    JSON.parse(String(record).replace(/^\ufeff/, ""), (name, value) => {
      // Nothing signs the signature's own object.
      if (name === "signature") return undefined;
      if (value?.method?.startsWith?.("steps/") && value.params) parts.add(canonicalize(value)!);
      else if (value?.result?.decision) parts.add(canonicalize(value)!);
      return value;
    });
  }
  return parts;
}

test.for([
  ["native records", honest()],
  ["records with the Python Guardian's entries", honest("recipe")],
  ["a transcript", transcript(honest("none"))],
  ["an envelope log", envelopeLog(honest("none"))],
] as const)("%s pass only with every step and verdict as it was signed", PATIENCE, ([, log]) => {
  const passes = (records: Buffer[]) => {
    const { reports, problems } = survives((run) => run.take(records));
    return exitStatus({ sessions: reports, unreadable: problems.length, limits: [] }) === 0;
  };
  expect(passes(bytesOf(log))).toBe(true);
  const signed = signedParts(bytesOf(log));
  expect(signed.size).toBe(8);
  const property = fc.property(damages, (damage) => {
    const records = damaged(log, damage);
    if (passes(records)) expect(signedParts(records)).toEqual(signed);
  });
  fc.assert(property, runs(100));
});

test("a damaged file is split alike however it arrives, and no text is lost", PATIENCE, () => {
  const records = LOGS.ts_host_audit![0]!.slice(-3);
  const files = [
    fileOf(records),
    Buffer.from(JSON.stringify(records)),
    Buffer.from(`\ufeff${JSON.stringify(records, null, 2)}`),
    Buffer.from(records.map((record) => JSON.stringify(record, null, 1).replaceAll("\n", "\r\n")).join("\r\n")),
  ];
  const letters = (bytes: Buffer) => bytes.toString("latin1").replace(/[^\w"{}:]/g, "");
  const property = fc.property(
    fc.constantFrom(...files),
    byteMutations,
    fc.integer({ min: 1, max: 300 }),
    (file, damage, size) => {
      const bytes = damage(file);
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
        bytes.subarray(n * size, (n + 1) * size),
      );
      const [whole, pieces] = ends(() => [split(bytes), split(...chunks)]);
      expect(pieces.map((one) => one.toString("latin1"))).toEqual(whole.map((one) => one.toString("latin1")));
      expect(letters(Buffer.concat(whole))).toBe(letters(bytes));
    },
  );
  fc.assert(property, runs(500));
});
