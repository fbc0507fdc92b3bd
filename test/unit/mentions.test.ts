import { expect, test } from "vitest";
import { Mentions } from "../../src/app/custody/mentions.js";
import { scrubMemory } from "../../src/app/custody/stream-memory.js";

const UUID = "0b5e7a52-3f0c-4d5e-9a41-6c1d2e3f4a5b";
const erased = new Mentions([UUID, "s1", "tenant/a:séance 0042", 'a "quoted" session id', "***"]);

test.each([
  [`{"session_id":"${UUID}","cut`, UUID],
  [`plain text about ${UUID}`, UUID],
  [`"{\\"session_id\\":\\"${UUID}\\"}"`, UUID],
  [`${UUID}0`, undefined],
  ['{"session_id": "s1"}', "s1"],
  ['{"key":"acs.session_id","value":{"stringValue":"s1"}}', "s1"],
  ['{"session_id":"s10"}', undefined],
  ['{"session_id":"s1.2"}', undefined],
  ['{"bucket":"s1"}', undefined],
  ['"tenant/a:séance 0042"', "tenant/a:séance 0042"],
  ['"tenant/a:s\\u00e9ance 0042"', "tenant/a:séance 0042"],
  ['"tenant/a:séance 0043"', undefined],
  [JSON.stringify('a "quoted" session id'), 'a "quoted" session id'],
  ['{"session_id":"***"}', "***"],
])("%s names %s", (text, id) => {
  expect(erased.in({ bytes: Buffer.from(text) })).toBe(id);
});

test("a Kafka key and a protobuf string name a session too", () => {
  expect(erased.in({ bytes: Buffer.from("junk"), key: "s1" })).toBe("s1");
  expect(erased.in({ bytes: Buffer.from(`\n$${UUID}J`), encoding: "otlp_protobuf" })).toBe(UUID);
});

test("a stream's memory loses an erased session's values and long lines, and keeps those of others", () => {
  const waiting = (sessionId: string) => ({
    position: 1,
    request: { sessionId, summary: { userId: `${sessionId}-user` } },
  });
  const part = (text: string) => JSON.stringify(Buffer.from(text).toString("base64"));
  const memory = new Map([
    ["log:1", JSON.stringify([waiting("s1"), waiting("s2")])],
    ["log:2", JSON.stringify([waiting("s2")])],
    ["part:a:0", part("a prompt")],
    ["part:a:1", part(`more of it, and ${UUID}`)],
    ["part:b:0", part("another line")],
  ]);
  const scrubbed = scrubMemory(memory, erased);
  expect([...scrubbed.keys()]).toEqual(["log:1", "part:a:0", "part:a:1"]);
  expect(JSON.parse(scrubbed.get("log:1")!)).toMatchObject([{ request: { sessionId: "s1" } }, waiting("s2")]);
  expect(scrubbed.get("log:1")).not.toContain("s1-user");
  expect(scrubbed.get("part:a:0")).toBe(part(`"session_id":"${UUID}"`));
  expect(scrubMemory(scrubbed, erased).size).toBe(0);
});
