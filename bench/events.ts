// Checks that contestants wrote the same two OCSF events for each step.
import { deepStrictEqual } from "node:assert";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../test/support/cli.js";
import { hasPublicData, publicData } from "../test/support/public-data.js";
import { run } from "../test/support/services.js";
import { agree } from "./measure.js";
import { linesOf, occurrences, tail } from "./tail.js";

export const eventMark = (code: "step" | "decision") => `"event_code":"${code}"`;

export function checkCounts(who: string, file: string, steps: number) {
  for (const code of ["step", "decision"] as const) {
    agree(`${code} events of ${who}`, occurrences(tail(file)(), eventMark(code)), steps);
  }
}

/** Members of `unmapped.acs` that come from checking signatures, following a session or storing. No peer has them. */
const AUDITED = ["outcome", "ran", "signature", "failure", "ledger"];
/** A uid starts with a hash, so this picks one step in eight. */
const SAMPLED = /"uid":"[01][\da-f]{31}-(?:step|decision)"/;

export type Sample = Map<string, object>;

/** Peers may write null, or an empty list or object, for what is absent. */
function withoutBlanks(_name: string, value: unknown) {
  const kept = Array.isArray(value) ? value.filter((item) => item !== undefined) : value;
  return typeof kept === "object" && Object.keys(kept ?? {}).length === 0 ? undefined : kept;
}

const entryId = ({ name, data }) => `${name} ${data.provenance_id}`;

export function sampleOf(file: string): Sample {
  const sample: Sample = new Map();
  for (const line of linesOf(file)) {
    if (!SAMPLED.test(line)) continue;
    const event = JSON.parse(line, withoutBlanks);
    for (const name of AUDITED) delete event.unmapped.acs[name];
    // The Collector does not keep the order of a tool's arguments.
    event.enrichments?.sort((left, right) => entryId(left).localeCompare(entryId(right)));
    sample.set(event.metadata.uid, event);
  }
  return sample;
}

export async function checkSameEvents(who: string, file: string, ours: Sample) {
  const theirs = sampleOf(file);
  if (ours.size === 0) throw new Error("The sample of acs-trail's events is empty.");
  agree(`sampled events of ${who}`, theirs.size, ours.size);
  for (const [uid, event] of ours) deepStrictEqual({ [who]: theirs.get(uid) }, { [who]: event });
  if (hasPublicData) {
    const sampleFile = join(scratch(), "sample.jsonl");
    writeFileSync(sampleFile, Array.from(theirs.values(), (event) => `${JSON.stringify(event)}\n`).join(""));
    await run(process.execPath, [publicData("ocsf", "validate.mjs"), sampleFile]);
  }
  const validity = hasPublicData ? "are valid OCSF" : "were not validated";
  console.log(`${who}: ${ours.size} sampled events equal ours but for ${AUDITED.join(", ")}, and ${validity}.`);
}
