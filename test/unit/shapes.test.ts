import { readdirSync, readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { beforeAll, describe, expect, it } from "vitest";
import { entryDeviations, requestDeviations, responseDeviations } from "../../src/acs/shapes/deviations.js";
import { Random } from "../../src/simulate/random.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { INCIDENT_NAMES, simulateSessions } from "../../src/simulate/traffic.js";
import { hasPublicData, publicData } from "../support/public-data.js";

const key = { id: "k1", secret: Buffer.alloc(32, 1) };
const exchanges: any[] = (["own", "recipe"] as const)
  .flatMap((entries) => simulateSessions({ sessions: 60, steps: 2000, key, entries, plant: INCIDENT_NAMES }))
  .flatMap(({ records }) => records.filter((record) => "request" in record));

const request = (method: string, payload: any) => new SessionBuilder().request(method, payload);

describe("deviations", () => {
  it("are absent from simulated traffic", () => {
    const notes = exchanges.flatMap(({ request, response, entries = [] }) => [
      ...requestDeviations(request),
      ...(response ? responseDeviations(response, request.method) : []),
      ...entries.flatMap(entryDeviations),
    ]);
    expect(exchanges.length).toBeGreaterThan(4000);
    expect(notes).toEqual([]);
  });

  it("name the place, but no value and no key that the agent chose", () => {
    const payload = {
      tool: {},
      arguments: { hunter2: "hunter2", hunter3: 1, x: { provenance: { origin: "hunter2" } } },
    };
    expect(requestDeviations({ ...request("steps/toolCallRequest", payload), hunter2: 1 })).toEqual([
      "request.*: unknown member",
      "request.params.payload.tool.name: required",
      "request.params.payload.arguments.*: expected an object",
      "request.params.payload.arguments.*.provenance.origin: not a value that ACS defines",
      "request.params.payload.arguments.*.provenance.provenance_id: required",
      "request.params.payload.arguments.*.value: required",
    ]);
  });

  it("stop at eight, without reading the rest", () => {
    const content = Array(100).fill(0);
    Object.defineProperty(content, 50, { get: () => expect.unreachable() });
    expect(requestDeviations(request("steps/userMessage", { content }))).toHaveLength(8);
  });

  it("include an unknown hook, but nothing in a wrapped payload", () => {
    for (const method of ["steps/teleport", "steps/constructor"]) {
      expect(requestDeviations(request(method, {}))).toEqual(["request.method: not a hook that ACS defines"]);
    }
    expect(requestDeviations(request("protocols/MCP/tools/list", { tool: 1 }))).toEqual([]);
  });

  it("include a ServerHello in answer to a step, and the reverse", () => {
    const session = new SessionBuilder();
    const [hello, decision] = [session.hello().record.response!, session.start().record.response!];
    expect(responseDeviations(hello, "steps/sessionStart")).toContain("response.result.decision: required");
    expect(responseDeviations(decision, "handshake/hello")).toContain("response.result.timeout_config: required");
  });
});

describe.skipIf(!hasPublicData)("against upstream's schemas", () => {
  const ajv = new Ajv2020({ strictTypes: false });
  const schemas = new Map<string, any>();
  const fits = (name: string, value: unknown, fragment = "") => ajv.validate(schemas.get(name).$id + fragment, value);

  beforeAll(() => {
    addFormats(ajv);
    for (const name of readdirSync(publicData("acs", "schemas"), { recursive: true }) as string[]) {
      if (!name.endsWith(".json") || name.startsWith("trace")) continue;
      schemas.set(name, JSON.parse(readFileSync(publicData("acs", "schemas", name), "utf8")));
      ajv.addSchema(schemas.get(name));
    }
  });

  const payloadSchemaName = (method: string) =>
    `hooks/${method
      .replace("steps/", "")
      .replace(/\/|(?=[A-Z])/g, "-")
      .toLowerCase()}.json`;

  function requestFits(envelope: any): boolean {
    if (!fits("request-envelope.json", envelope)) return false;
    const { method, params } = envelope;
    if (method === "handshake/hello") return fits("handshake.json", params.payload, "#/$defs/ClientHello");
    const name = payloadSchemaName(method);
    return schemas.has(name) ? fits(name, params.payload) : !method.startsWith("steps/");
  }
  const responseFits = (envelope: any) => fits("response-envelope.json", envelope);
  const entryFits = (entry: any) => fits("context-entry.json", entry);

  it("the simulator's envelopes, payloads and entries pass, and use every payload schema", () => {
    const failing = exchanges.filter(
      ({ request, response, entries = [] }) =>
        !requestFits(request) || (response && !responseFits(response)) || !entries.every(entryFits),
    );
    expect(failing).toEqual([]);
    const used = new Set(exchanges.map(({ request }) => payloadSchemaName(request.method)));
    expect([...schemas.keys()].filter((name) => name.startsWith("hooks/") && !used.has(name))).toEqual([]);
  });

  const ODD_VALUES = [
    ...[undefined, null, true, -1, 0, 1, 0.5, 2, "", "x", "x".repeat(65), "😀".repeat(15), "😀".repeat(256), [], {}],
    ...[["x"], ["x", "x"], [1], [{}], { x: 1 }, { x: -1 }, { x: "x" }, "a".repeat(64), "A".repeat(64), "1.2.3", "1.2"],
    ...["2027-02-29T10:00:00Z", "2028-02-29t10:00:00.123456+01:00", "2027-01-01T10:00:00", "2027-01-01T24:00:00Z"],
    ...["https://example.com/a?b#c", "no scheme", "a:%zz", "0B2F6F7E-0C1D-4E5F-8A9B-1C2D3E4F5A60"],
  ];

  /** For each member name in the schemas, the values that they list for it. */
  function listedValues(): Map<string, Set<unknown>> {
    const listed = new Map<string, Set<unknown>>();
    const visit = (node: any) => {
      for (const [name, schema] of Object.entries<any>(node.properties ?? {})) {
        const values = [
          ...(schema.enum ?? []),
          ...(schema.items?.enum ?? []).map((item: string) => [item]),
          ...(schema.propertyNames?.enum ?? []).map((item: string) => ({ [item]: 1 })),
        ];
        listed.set(name, new Set([...(listed.get(name) ?? []), ...values]));
      }
      for (const child of Object.values(node)) if (typeof child === "object" && child !== null) visit(child);
    };
    for (const schema of schemas.values()) visit(schema);
    return listed;
  }

  function* containers(value: any, path: string): Generator<[string, any]> {
    if (typeof value !== "object" || value === null) return;
    yield [path, value];
    for (const [name, child] of Object.entries(value)) {
      yield* containers(child, `${path}.${Array.isArray(value) ? "[]" : name}`);
    }
  }

  it("both agree when any member that ACS names is added, changed or removed, at any place", () => {
    const listed = listedValues();
    const random = new Random(1);
    const visited = new Set<string>();
    const disagreements: string[] = [];
    const verdicts = { fit: 0, unfit: 0 };

    function mutate(root: string, message: any, theirs: (message: any) => boolean, ours: (message: any) => string[]) {
      for (const [path, container] of [...containers(message, root)]) {
        const place = `${path.replace(/^\S*(?=\.(params\.(metadata|signature)|result\.[ms]))/, "")} ${container.type}`;
        if (visited.has(place)) continue;
        visited.add(place);
        for (const name of Array.isArray(container) ? ["0"] : listed.keys()) {
          const original = container[name];
          const set = (value: unknown) => {
            if (value !== undefined) container[name] = value;
            else if (Array.isArray(container)) container.length = 0;
            else delete container[name];
          };
          const items = Array.isArray(container) ? [...container] : undefined;
          // A member that neither side knows here accepts anything, and two probes show that.
          const isKnown = [null, random.pick(ODD_VALUES) ?? 1].some((probe) => {
            set(probe);
            return !theirs(message) || ours(message).length > 0;
          });
          for (const value of isKnown ? [...ODD_VALUES, ...(listed.get(name) ?? [])] : [undefined]) {
            set(value);
            const fit = theirs(message);
            verdicts[fit ? "fit" : "unfit"]++;
            if (fit !== (ours(message).length === 0)) disagreements.push(`${path}.${name} = ${JSON.stringify(value)}`);
          }
          set(original);
          if (items !== undefined) container.splice(0, container.length, ...items);
        }
      }
    }

    for (const { request, response, entries = [] } of structuredClone(exchanges)) {
      const { method } = request;
      const answer = method === "handshake/hello" ? "hello" : (response?.result?.decision ?? "error");
      mutate(method, request, requestFits, requestDeviations);
      if (response) mutate(answer, response, responseFits, (message) => responseDeviations(message, method));
      for (const entry of entries) mutate("entry", entry, entryFits, entryDeviations);
    }
    expect(disagreements.slice(0, 20)).toEqual([]);
    expect(Math.min(verdicts.fit, verdicts.unfit)).toBeGreaterThan(10_000);
  });
});
