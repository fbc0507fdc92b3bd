import { describe, expect, test } from "vitest";
import { type ContentRule, exportedContent } from "../../src/map/content.js";
import { summariseDecision, summariseFailure } from "../../src/map/summary.js";
import { params, payloads } from "../support/map-events.js";

const INCLUDE: ContentRule = { mode: "include", maxBytes: 16_384 };
const HASH: ContentRule = { mode: "hash", key: Buffer.alloc(32, 1) };
const SECRET = "ops@example.com";

const envelope = (payload: any) => ({ method: "steps/toolCallRequest", params: params(payload) });
const contentOf = (payload: any, modifications?: any, rule = INCLUDE): any =>
  exportedContent(envelope(payload), { result: { decision: modifications ? "modify" : "allow", modifications } }, rule);
const shown = (payload: any, modifications?: any) => JSON.parse(contentOf(payload, modifications).json);
const redact = (...paths: any[]) => ({ redactions: paths.map((path) => ({ path })) });

const mail = {
  tool: { name: "mail" },
  arguments: {
    to: { value: SECRET, provenance: { provenance_id: "p1" } },
    body: { value: `Hello ${SECRET.toUpperCase()}, and welcome` },
    subject: { value: "Greetings" },
  },
  raw_command: "mail 'ops'@'exa'mple.com",
  intent: { goal: `write to ${SECRET}` },
};

describe("included content", () => {
  test("is the content members as one JSON text, without provenance or unknown members", () => {
    expect(shown({ tool: { name: "x" }, arguments: { "a.b": mail.arguments.to }, extra: "x" })).toEqual({
      arguments: { "a.b": { value: SECRET } },
    });
    expect(contentOf(JSON.parse('{"arguments": {"__proto__": {"value": 1}}}')).json).toBe(
      '{"arguments":{"__proto__":{"value":1}}}',
    );
  });

  test.each(["userMessage", "agentResponse", "knowledgeRetrieval", "memoryStore", "toolCallResult", "skillRegister"])(
    "covers %s",
    (hook) => {
      expect(contentOf(payloads()[`steps/${hook}`]).json).toContain("CANARY");
    },
  );

  test("is cut at a whole character, and says so", () => {
    const { json, truncated_from_bytes } = contentOf({ raw_command: "€".repeat(1000) }, undefined, {
      mode: "include",
      maxBytes: 300,
    });
    expect(json).toBe(`{"raw_command":"${"€".repeat(94)}`);
    expect(truncated_from_bytes).toBe(3018);
  });

  test.each([
    { raw_command: "curl -H 'Authorization: Bearer hunter2hunter2' x" },
    { arguments: { db_password: { value: "hunter2" } } },
    { arguments: { argv: { value: ["login", "--password", "hunter2"] } } },
    { arguments: { headers: { value: [{ name: "X-Api-Key", value: "hunter2" }] } } },
    { arguments: { env: { value: { STRIPE_KEY: "hunter2" } } } },
    { outputs: [{ value: '{"token":"hunter2"}' }] },
  ])("has its credentials masked: %j", (payload) => {
    expect(contentOf(payload).json).toContain("[REDACTED]");
    expect(contentOf(payload).json).not.toContain("hunter2");
  });
});

describe("redactions", () => {
  test.each(["/params/payload/arguments/to/value", "/payload/arguments/to", "/arguments/to/value", "/to"])(
    "%s removes the value, and its echoes",
    (path) => {
      const { json, redacted } = contentOf(mail, redact(path));
      expect(json).not.toMatch(/ops|mple/i);
      expect(json).toContain("Greetings");
      expect(json).toContain("and welcome");
      expect(redacted).toBe(true);
    },
  );

  test("reach into wrapped values, lists, escaped names and MCP messages, with the Guardian's replacement", () => {
    expect(shown({ outputs: [{ value: { "a/b~": 12_345, n: 12_345 } }] }, redact("/outputs/0/a~1b~0"))).toEqual({
      outputs: [{ value: { "a/b~": "[REDACTED]", n: "[REDACTED]" } }],
    });
    expect(
      shown({ params: { arguments: { q: SECRET } } }, { redactions: [{ path: "/q", replacement: "***" }] }),
    ).toEqual({ params: { arguments: { q: "***" } } });
  });

  test("an echo is removed where it is a member's name", () => {
    const payload = { arguments: { to: { value: SECRET }, roles: { value: { [SECRET]: "admin" } } } };
    expect(contentOf(payload, redact("/to")).json).not.toContain("ops");
  });

  test("a redacted command takes its arguments with it", () => {
    expect(shown(mail, redact("/raw_command"))).toMatchObject({ raw_command: "[REDACTED]", arguments: "[REDACTED]" });
  });

  test("an override or modified content stands in for the original", () => {
    const overridden = shown(mail, { parameter_overrides: { to: "nobody", cc: "audit" } });
    expect(overridden.arguments.to).toBe("nobody");
    expect(JSON.stringify(overridden)).not.toMatch(/ops|mple/i);
    expect(shown(mail, { modified_content: "Hello" })).toEqual({ modified_content: "Hello" });
  });

  test.each([
    redact("/arguments/cc"),
    redact("/to", "/nowhere"),
    redact("to"),
    redact(""),
    redact("/a~2"),
    redact(7),
    redact("/constructor"),
    redact("/params/payload"),
    redact(),
    { redactions: "/to" },
    { ...redact("/to"), modified_content: "x" },
    { removals: ["/to"] },
    {},
    "all",
  ])("%j cannot be applied, so nothing leaves", (modifications) => {
    for (const rule of [INCLUDE, HASH])
      expect(contentOf(mail, modifications, rule)).toEqual({ withheld: "redaction_failed" });
  });

  test("an override of something that is not an argument list withholds the content", () => {
    expect(contentOf({ content: [{ value: SECRET }] }, { parameter_overrides: { content: "x" } })).toEqual({
      withheld: "redaction_failed",
    });
  });

  test("leave the request as it was", () => {
    const before = structuredClone(mail);
    contentOf(mail, redact("/to"));
    expect(mail).toEqual(before);
  });
});

test("equal content has equal hashes under one key, whatever its provenance, and a redacted value is not hashed", () => {
  const hashed = (value: string, provenance_id: string, modifications?: object, rule = HASH) =>
    contentOf({ arguments: { to: { provenance: { provenance_id }, value } } }, modifications, rule).json;
  expect(hashed("ops", "p1")).toMatch(/^\{"arguments":"[0-9a-f]{64}"\}$/);
  expect(hashed("ops", "p1")).toBe(hashed("ops", "p2"));
  expect(hashed("ops", "p1")).not.toBe(hashed("hr", "p1"));
  expect(hashed("ops", "p1")).not.toBe(hashed("ops", "p1", undefined, { mode: "hash", key: Buffer.alloc(32, 2) }));
  expect(hashed("ops", "p1", redact("/to"))).toBe(hashed("hr", "p1", redact("/to")));
});

describe("reasoning", () => {
  const reasoningOf = (reasoning: string, payload?: object) =>
    summariseDecision({ decision: "deny", reasoning }, payload && envelope(payload))!.reasoning;

  test.each([
    ["Blocked rm -rf / as destructive", "rm -rf /", "Blocked [CONTENT] / as destructive"],
    ["It asks to SELL all\nthe shares today", "Please sell all the shares before noon", "It asks to [CONTENT] today"],
    ["Reading /home/ops is not allowed", "cat /home/ops/notes.txt", "Reading /[CONTENT] is not allowed"],
    ["Account 4111111111… is listed", "pay 4111111111111111 now", "Account [CONTENT]… is listed"],
    ["The value swordfish is weak", "swordfish", "The value [CONTENT] is weak"],
    ["禁止: 删除数据库", "请删除数据库吧", "禁止: [CONTENT]"],
    ["The tool mailer may not delete a file", "delete the file if it is old", "The tool mailer may not delete a file"],
  ])("%j, on the command %j", (reasoning, command, expected) => {
    expect(reasoningOf(reasoning, { tool: { name: "mailer" }, raw_command: command })).toBe(expected);
  });

  test("loses a marked quotation of an earlier step", () => {
    expect(reasoningOf('The user said "sell it all"', { raw_command: "ls" })).toBe("The user said [CONTENT]");
  });

  test("without the request, loses what stands in quotation marks, but for a plain name", () => {
    expect(
      reasoningOf("The agent's tool 'shell' can't run `rm -rf /` or \"say \\\"it\\\" now\" or 'don't do it'."),
    ).toBe("The agent's tool 'shell' can't run [CONTENT] or [CONTENT] or [CONTENT].");
    expect(reasoningOf(`Blocked "${"long prompt ".repeat(1000)}"`)).toBe("Blocked [CONTENT]");
    expect(summariseFailure({ detail: '"my prompt" is not valid JSON' }).detail).toBe("[CONTENT] is not valid JSON");
  });
});
