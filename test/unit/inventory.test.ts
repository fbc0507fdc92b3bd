import { createHash } from "node:crypto";
import canonicalize from "canonicalize";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { InventoryFold, type InventoryStep } from "../../src/audit/inventory.js";
import { toCycloneDx } from "../../src/map/cyclonedx.js";
import { COMPONENT_TYPES, inventory } from "../../src/model/answers/agbom.js";
import { cycloneDxFaults, DIGEST, documentOf, EVERY_TYPE, SECRETS, tool } from "../support/agbom.js";

type Message = [method: string, payload: any, step?: Partial<InventoryStep>];
const snapshot = (components: any[], step = {}): Message => ["agbom/snapshot", { agbom: documentOf(components) }, step];
const diff = (change: object, step = {}): Message => ["agbom/changed", { diff: change }, step];

function folded(...messages: Message[]) {
  const fold = new InventoryFold(true);
  for (const [index, [method, payload, step]] of messages.entries()) {
    const usual = { decision: "allow", outcome: "decided", approval: null, signature: "valid" } as const;
    fold.take(
      { request_id: `r${index}`, record: index + 1, at: "2027-01-01T09:00:00.000Z", method, ...usual, ...step },
      payload,
    );
  }
  return inventory.parse({ session_id: "s", verdict: "verified", at: null, ...fold.result });
}

const told = (...messages: Message[]) => {
  const { state, components, messages: listed } = folded(...messages);
  const names = components.map(({ name, version }) => `${name}@${version}`);
  return [state, ...names, ...listed.flatMap(({ notes }) => notes.map(({ code }) => code))].join(" ");
};
const exported = (...messages: Message[]) => JSON.parse(JSON.stringify(toCycloneDx(folded(...messages))));

const [a, b, a2] = [tool("a", "1"), tool("b", "1"), tool("a", "2")];
const upgrade = { changed: [{ id: a.id, type: "tool", before: a, after: a2 }] };

describe("an inventory", () => {
  it("follows snapshots, diffs and full snapshots", () => {
    expect(told()).toBe("none");
    expect(told(snapshot([a]), diff({ added: [b] }), diff(upgrade))).toBe("complete a@2 b@1");
    expect(told(snapshot([a, b]), diff({ removed: [a], added: [a2] }))).toBe("complete b@1 a@2");
    const replaced = folded(snapshot([a, b]), ["agbom/changed", { full_snapshot: documentOf([a2, tool("c")]) }]);
    expect(replaced.components.map(({ id }) => id)).toEqual(["tool:a", "tool:c"]);
    expect(replaced.messages[1]).toMatchObject({ form: "snapshot", added: 1, removed: 1, changed: 1 });
  });

  it.each<[Partial<InventoryStep>, string]>([
    [{ decision: "deny" }, "complete a@1 denied"],
    [{ decision: "ask", outcome: "unresolved" }, "complete a@1 held"],
    [{ decision: "ask", approval: "granted" }, "complete a@2"],
    [{ decision: null, outcome: "rejected" }, "complete a@1 rejected"],
    [{ signature: "invalid" }, "complete a@1 badly_signed"],
    [{ signature: "missing" }, "partial a@1 unproven"],
    [{ request_id: "r0" }, "complete a@1 replayed"],
    [{ record: 0 }, "complete a@2 reordered"],
    [{ decision: "deny", outcome: "ungoverned" }, "complete a@2 ungoverned"],
    [{ outcome: "failed_closed" }, "complete a@1 failed_closed"],
    [{ decision: "deny", outcome: "failed_open" }, "complete a@2 failed_open"],
    [{ decision: null, outcome: "unresolved" }, "complete a@2 undecided"],
  ])("treats a change with %o as: %s", (step, result) => {
    expect(told(snapshot([a]), diff(upgrade, step))).toBe(result);
  });

  it("says what does not fit, until a snapshot settles it", () => {
    expect(told(diff({ added: [b] }))).toBe("partial b@1 no_snapshot");
    expect(told(snapshot([a], { decision: "deny" }))).toBe("none denied");
    expect(told(snapshot([a, a2]))).toBe("partial a@2 duplicate_component");
    expect(told(snapshot([a]), diff({ removed: [b], added: [a] }))).toBe("partial a@1 not_present already_present");
    expect(told(snapshot([a2]), diff(upgrade))).toBe("partial a@2 before_differs");
    expect(told(snapshot([a]), diff({ added: b }))).toBe("partial a@1 malformed");
    expect(told(snapshot([a]), ["agbom/changed", "erased"])).toBe("partial a@1 erased");
    expect(told(["agbom/snapshot", "erased"], snapshot([b]))).toBe("complete b@1 erased");
  });

  it("checks agbom_hash", () => {
    const agbom_hash = createHash("sha256")
      .update(canonicalize(documentOf([a]))!)
      .digest("hex");
    expect(told(["agbom/snapshot", { agbom: { ...documentOf([a]), agbom_hash } }])).toBe("complete a@1");
    expect(told(["agbom/snapshot", { agbom: { ...documentOf([b]), agbom_hash } }])).toBe("partial b@1 hash_mismatch");
  });

  it("lets no credential, description, argument or body out", () => {
    const text = JSON.stringify([folded(snapshot(EVERY_TYPE)), exported(snapshot(EVERY_TYPE))]);
    for (const secret of SECRETS) expect(text).not.toContain(secret);
    expect(text).toContain("https://[REDACTED]@mcp.example.com/tickets");
  });
});

describe("CycloneDX", () => {
  it("has a valid place for every type", () => {
    const bom = exported(snapshot(EVERY_TYPE));
    expect(cycloneDxFaults(bom)).toEqual([]);
    expect(bom.components.map(({ type, name }) => `${name}:${type}`)).toEqual([
      "example-large:machine-learning-model",
      "shell:application",
      "notes:data",
      "triage:application",
      "review:application",
    ]);
    expect(bom.services.map(({ endpoints }) => endpoints)).toEqual([
      ["https://%5BREDACTED%5D@mcp.example.com/tickets"],
      ["https://peer.example.com"],
      undefined,
    ]);
    expect(bom.components.at(-1).hashes).toEqual([{ alg: "SHA-256", content: DIGEST.value }]);
    expect(bom.compositions.slice(1)).toEqual([
      { "bom-ref": "capability-composition", aggregate: "incomplete", assemblies: ["tool:shell", "mcp:tickets"] },
      { "bom-ref": "skill:review-composition", aggregate: "complete", assemblies: ["tool:shell"] },
    ]);
  });

  it("is checked by a validator that refuses ACS's draft mapping", () => {
    const bom = exported(snapshot([a]));
    bom.components[0].type = "service";
    expect(cycloneDxFaults(bom)).not.toEqual([]);
  });

  it("passes the official schema, and loses no component, whatever the values", () => {
    const pieces = [
      "https://",
      "a",
      "a-2",
      "-composition",
      "urn:cdx:",
      ":",
      "/",
      "@",
      "%",
      "%41",
      "[::1]",
      " ",
      "é",
      "#",
      "?",
    ];
    const text = fc.oneof(
      fc
        .array(fc.constantFrom(...pieces, "\0", "\ud800", "__proto__", "x".repeat(1100)), { maxLength: 6 })
        .map((parts) => parts.join("")),
      fc.webUrl({ withQueryParameters: true, withFragments: true }),
    );
    const value = fc.oneof({ weight: 6, arbitrary: text }, { weight: 1, arbitrary: fc.jsonValue({ maxDepth: 1 }) });
    const digest = fc.record({
      algorithm: fc.constantFrom("sha-256", "sha-512", "md5"),
      value: fc.oneof(value, fc.constant(DIGEST.value)),
    });
    const fields = fc.record({
      tools: fc.array(text),
      models: value,
      context_window: value,
      definition: fc.record({ ref: value, digest }),
    });
    const component = fc
      .tuple(
        fc.constantFrom(...COMPONENT_TYPES, "constructor", ""),
        fc.record(
          { id: text, name: value, version: value, provider: value, endpoint: value },
          { requiredKeys: ["id"] },
        ),
        fields,
      )
      .map(([type, common, own]) => ({ type, ...common, [`${type}_fields`]: own }));
    const property = fc.property(fc.array(component), value, (components, agent_id) => {
      const bom = exported(["agbom/snapshot", { agbom: { agent: { agent_id, version: agent_id }, components } }]);
      expect(cycloneDxFaults(bom)).toEqual([]);
      const distinct = new Set(components.map(({ type, id }) => JSON.stringify([type, id])));
      expect(bom.components.length + (bom.services?.length ?? 0)).toBe(distinct.size);
    });
    fc.assert(property, { seed: 16, numRuns: 300 });
  });
});
