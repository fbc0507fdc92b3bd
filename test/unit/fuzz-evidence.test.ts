import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { verifyBundle } from "../../src/app/verify/bundle.js";
import { exitStatus } from "../../src/app/verify/report.js";
import { Keyring } from "../../src/audit/check/keyring.js";
import {
  findCheckpoints,
  parseCheckpoint,
  signCheckpoint,
  signerFromSeeds,
  verifyCheckpoint,
} from "../../src/evidence/checkpoint.js";
import { leafHash } from "../../src/evidence/merkle.js";
import { formatTrust, parseTrust } from "../../src/evidence/trust.js";
import { UserError } from "../../src/model/errors.js";
import { KEYS } from "../support/audit.js";
import { scratch } from "../support/cli.js";
import { bundleOf, framed, trusting } from "../support/fuzz/bundles.js";
import { honest, WORDS } from "../support/fuzz/logs.js";
import { byteMutations, ends, listMutations, PATIENCE, runs, valueMutations } from "../support/fuzz/mutate.js";

const origin = "example.com/log";
const signer = signerFromSeeds(origin, { ed25519: Buffer.alloc(32, 1) });
const countersigner = signerFromSeeds(origin, { ed25519: Buffer.alloc(32, 2), mlDsa65: Buffer.alloc(32, 3) });
const records = honest();
const sessionId = records[0].request.params.metadata.session_id;
const bundle = bundleOf(sessionId, framed(records), signer);
const textOf = (lines: unknown[]) => Buffer.from(lines.map((line) => JSON.stringify(line)).join("\n"));
const path = join(scratch(), "bundle");

/** Any other error is a crash. */
function refusal(error: unknown): undefined {
  if (!(error instanceof UserError)) throw error;
}

async function passes(bytes: Buffer): Promise<boolean> {
  writeFileSync(path, bytes);
  const report = await verifyBundle(path, trusting(signer), { keyring: new Keyring(KEYS), policy: {} }).catch(refusal);
  return report !== undefined && exitStatus(report) === 0;
}

const values = valueMutations([...WORDS, ...bundle.map(({ type }) => type), "withheld_record", "binary_record"]);

test("a damaged bundle passes only if it says what it said", PATIENCE, async () => {
  expect(await passes(textOf(bundle))).toBe(true);
  const damages = fc.oneof(
    values.map((damage) => textOf(damage(bundle))),
    listMutations.map((damage) => textOf(damage(bundle))),
    byteMutations.map((damage) => damage(textOf(bundle))),
  );
  const meaning = (bytes: Buffer) =>
    String(bytes)
      .replaceAll(/^\ufeff/gm, "")
      .split("\n")
      .filter((line) => line.trim() !== "")
      .map((line) => JSON.parse(line))
      .map((line) => (line.type === "bundle" ? parseCheckpoint(line.checkpoint) : line));
  const property = fc.asyncProperty(damages, async (bytes) => {
    if (await passes(bytes)) expect(meaning(bytes)).toEqual(meaning(textOf(bundle)));
  });
  await fc.assert(property, runs(250));
});

test("a bundle whose signer anchored damaged headers and records is still judged", PATIENCE, async () => {
  const property = fc.asyncProperty(values, fc.boolean(), async (damage, inHeaders) => {
    const frames = framed(records);
    const headers = inHeaders && damage(frames.map(({ header }) => header));
    const damaged = headers ? headers.map((header, index) => ({ header, record: records[index] })) : damage(frames);
    await passes(textOf(bundleOf(sessionId, damaged, signer)));
  });
  await fc.assert(property, runs(150));
});

test.for([
  ["signed", signer, 1000],
  ["countersigned", countersigner, 60],
] as const)("a damaged %s checkpoint verifies only as what was signed", PATIENCE, ([, keys, cases]) => {
  const checkpoint = { origin, size: 42, root: leafHash("root") };
  const note = signCheckpoint(checkpoint, keys);
  const trust = trusting(keys);
  expect(verifyCheckpoint(note, trust)).toMatchObject({ checkpoint });
  const signatures = note.split("\n").filter((line) => line.startsWith("— "));
  const damages = fc.oneof(
    byteMutations.map((damage) => String(damage(Buffer.from(note)))),
    listMutations.map((damage) => damage(note.split("\n")).join("\n")),
    byteMutations.map((damage) => String(damage(Buffer.from(JSON.stringify({ unmapped: { note } }))))),
  );
  const property = fc.property(damages, (text) =>
    ends(() => {
      for (const found of [text, ...findCheckpoints(text)]) {
        const result = verifyCheckpoint(found, trust);
        if ("problem" in result) continue;
        expect([result.checkpoint, parseCheckpoint(found)]).toEqual([checkpoint, checkpoint]);
        expect(found.split("\n")).toEqual(expect.arrayContaining(signatures));
      }
    }),
  );
  fc.assert(property, runs(cases));
});

test("a damaged key document is refused, or trusts no key but its own", PATIENCE, () => {
  const trust = trusting(signer);
  const document = formatTrust(trust);
  const damages = fc.oneof(
    byteMutations.map((damage) => String(damage(Buffer.from(document)))),
    values.map((damage) => String(textOf(damage([JSON.parse(document)])))),
  );
  const parsed = (text: string) => {
    try {
      return parseTrust(text);
    } catch (error) {
      return refusal(error);
    }
  };
  const property = fc.property(damages, (text) => {
    for (const { ed25519 } of ends(() => parsed(text))?.keys ?? []) expect(ed25519).toEqual(trust.keys[0]!.ed25519);
  });
  fc.assert(property, runs(300));
});
