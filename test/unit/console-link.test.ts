import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { configSchema } from "../../src/app/config/schema.js";
import { toOcsf } from "../../src/map/ocsf.js";
import { consoleLink } from "../../src/map/ocsf-link.js";
import { scratch } from "../support/cli.js";
import { answered, eventsAround, plain, REQUEST, SESSION, step } from "../support/map-events.js";
import { hasPublicData, publicData } from "../support/public-data.js";

const consoleUrl = "https://soc.example/acs/";
const events = ["allow", "deny", "ask"].flatMap((decision) => eventsAround(step(undefined, answered(decision))));
const mapped = (options: object): any[] =>
  plain(events.flatMap((event) => toOcsf(event, { allowClass: 6002, ...options })));
const linkOf = ({ finding_info, enrichments }) => finding_info?.src_url ?? enrichments?.at(-1).src_url;

test("findings, failures and decisions link to their step, and only with a public address", () => {
  const linked = mapped({ consoleUrl }).filter(linkOf);
  expect(new Set(linked.map(({ metadata, class_uid }) => `${metadata.event_code} ${class_uid}`))).toEqual(
    new Set(["decision 6002", "decision 2004", "failure 2004", "finding 2004", "ambiguous_answer 2004"]),
  );
  for (const event of linked) {
    const request = event.unmapped.acs.request_id;
    expect(linkOf(event)).toBe(`${consoleUrl}sessions/${SESSION}${request ? `?step=${request}` : ""}`);
  }
  expect(linked.map(linkOf)).toContain(`${consoleUrl}sessions/${SESSION}?step=${REQUEST}`);
  expect(JSON.stringify(mapped({}))).not.toContain("src_url");
});

test.runIf(hasPublicData)("linked events are valid OCSF", () => {
  const file = join(scratch(), "events.jsonl");
  writeFileSync(
    file,
    mapped({ consoleUrl }).reduce((text, event) => `${text}${JSON.stringify(event)}\n`, ""),
  );
  const { status, stdout } = spawnSync(process.execPath, [publicData("ocsf", "validate.mjs"), file]);
  expect(status, String(stdout)).toBe(0);
});

test("a browser reads any ids back from the link, and stays under the console", () => {
  const id = fc.oneof(
    fc.constantFrom(".", "..", "-", "%2e", "../x", "a b+c#d?e"),
    fc.string({ unit: "binary", minLength: 1 }),
  );
  fc.assert(
    fc.property(id, id, (session, request) => {
      const { pathname, searchParams } = new URL(consoleLink(consoleUrl, session, request));
      const inPath = /^\/acs\/sessions\/([^/]+)$/.exec(pathname)![1];
      expect([searchParams.get("id") ?? decodeURIComponent(inPath), searchParams.get("step")]).toEqual([
        session,
        request,
      ]);
    }),
    { seed: 7 },
  );
});

test("the public address is plain", () => {
  const read = (url: string) => configSchema.safeParse({ public_url: url }).data?.public_url;
  expect(["http://a:81", "https://a/b/", "https://[::1]/b.c"].map(read)).toEqual([
    "http://a:81/",
    "https://a/b/",
    "https://[::1]/b.c/",
  ]);
  const bad = [
    "a.example",
    "javascript:1",
    "https://u:p@a",
    "https://a/?x",
    "https://a/#x",
    'https://a/"',
    "https://a/..",
  ];
  expect(bad.filter(read)).toEqual([]);
});
