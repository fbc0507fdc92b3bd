import { expect, test } from "vitest";
import { packReading, readingFrom } from "../../src/app/threads/wire.js";
import { Keyring } from "../../src/audit/check/keyring.js";
import { MemoryDesk } from "../../src/audit/memory-desk.js";
import { readAlone } from "../../src/audit/reader.js";
import { Random } from "../../src/simulate/random.js";
import { ENTRY_STYLES, INCIDENT_NAMES, simulate } from "../../src/simulate/traffic.js";
import { Audit, CALL, flakySession, KEY, KEYS, RULE_OF_TWO, scripted } from "../support/audit.js";

const keyring = new Keyring(KEYS);
const rawsOf = (lines: string[]) =>
  lines.map((line, position) => ({
    origin: { stream: "s", position, sender: "files", file: "f", line: position + 1 },
    receivedAt: 1e12 + position,
    bytes: Buffer.from(line),
    resendable: position % 2 === 0,
  }));
const traffic = (entries) => {
  const options = { seed: 5, sessions: 34, steps: 900, hosts: 2, key: KEY, entries, failureRate: 0.1 };
  return Array.from(simulate({ ...options, plant: INCIDENT_NAMES }), ({ text }) => text);
};

/** Each gives some member a value that honest traffic does not. */
const DAMAGE: [RegExp, string][] = [
  [/"timestamp":"[^"]+"/, '"timestamp":null'],
  [/"request_id":"/, '"request_id":"\\u0000'],
  [/"decision":/, '"decision":"deny","decision":'],
  [/"chain_hash":"./, '"chain_hash":"0'],
  [/"entry_hash":"./, '"entry_hash":"0'],
  [/"step_type":"/, '"step_type":"x'],
  [/"key_id":"/g, '"key_id":"x'],
  [/"metadata":{/, '"tenant_id":"t","metadata":{"agent_name":"n","platform_version":"1",'],
  [/"decision":"allow"/, '"decision":"allow","cited_provenance_ids":["p1"]'],
  [/"response":/, '"unknown":'],
  [/^.*$/, "[$&,7]"],
];

test.each(ENTRY_STYLES)("a reading is the same after it has crossed between threads, with entries: %s", (entries) => {
  const random = new Random(1);
  const lines = traffic(entries).flatMap((line) => [line, line.replace(...random.pick(DAMAGE))]);
  const checkedAlready = { rpcId: "", hmacKeyId: undefined, signedDigest: "", requestHash: "" };
  let crossed = 0;
  for (const raw of rawsOf(lines)) {
    const reading = readAlone(raw, keyring, "full");
    if (!reading) continue;
    const arrived = readingFrom(JSON.parse(JSON.stringify(packReading(reading))), raw.origin);
    for (const { request } of reading.facts) Object.assign(request, checkedAlready);
    expect(arrived).toEqual(reading);
    crossed++;
  }
  expect(crossed).toBeGreaterThan(0.8 * lines.length);
});

test("packing the pairs of a long input changes no event", () => {
  const random = new Random(2);
  const lines = [...traffic("own"), ...flakySession(3).records.map((record) => JSON.stringify(record))];
  const shuffled = lines.map((line) => ({ line, key: random.fraction() })).sort((a, b) => a.key - b.key);
  const eventsOf = (input: string[], keptOpen?: number) => {
    const events: string[] = [];
    const desk = new MemoryDesk((event) => events.push(JSON.stringify(event)), { rule_of_two: RULE_OF_TWO }, keptOpen);
    for (const raw of rawsOf(input)) desk.take(raw, keyring, {});
    desk.finish();
    return events.map((event) => JSON.parse(event));
  };
  for (const input of [lines, shuffled.map(({ line }) => line)]) {
    const packed = eventsOf(input, 7);
    expect(packed.length).toBeGreaterThan(1000);
    const byKey = (a, b) => `${a.sessionId}${a.key}`.localeCompare(`${b.sessionId}${b.key}`);
    expect(packed.sort(byKey)).toEqual(eventsOf(input).sort(byKey));
  }
});

test("an answer finds its request among a flood of one id, however late it comes", () => {
  const { records } = scripted((session) => {
    for (let use = 0; use < 65; use++)
      session.deliver(session.request("steps/toolCallRequest", CALL, { request_id: "flood" }));
  });
  const [before, [last, end]] = [records.slice(0, -2), records.slice(-2)];
  const run = new Audit().take([...before, { request: last.request }]).wait(2000);
  expect(run.take([last, end]).finish().result()).toBe("verified");
  expect(run.outcomes("flood")).toHaveLength(65);
});
