import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Ajv } from "ajv";
import formats from "ajv-formats";

const require = createRequire(import.meta.url);

export const tool = (name: string, version = "1.0.0") => ({
  id: `tool:${name}`,
  type: "tool",
  name,
  version,
  provider: "builtin",
  tool_fields: { capability: "process.execute" },
});

export const DIGEST = { algorithm: "sha-256", value: "ab".repeat(32) };
export const SECRETS = ["hunter2pass", "sk-0123456789abcdefghij", "CANARY"];

/** One of each type, with credentials and content wherever ACS has room for them. */
export const EVERY_TYPE = [
  {
    id: "model:main",
    type: "model",
    name: "example-large",
    version: "3.0",
    provider: "Example",
    endpoint: "https://models.example.com/v1?api_key=sk-0123456789abcdefghij",
    model_fields: { context_window: 200_000, args: { system_prompt: "CANARY" } },
    registration_provenance: { provenance_id: "p1", origin: "system", source_id: "config.yaml" },
  },
  {
    id: "mcp:tickets",
    type: "mcp_server",
    name: "tickets",
    version: "2.1.0",
    endpoint: "https://bot:hunter2pass@mcp.example.com/tickets",
    mcp_server_fields: { tools: ["tool:shell"] },
    x_vendor: "CANARY",
  },
  {
    id: "https://bot:hunter2pass@peer.example.com",
    type: "a2a_peer",
    endpoint: "https://peer.example.com",
    a2a_peer_fields: { protocol_version: "0.3", agent_card_ref: "https://peer.example.com/card?token=hunter2pass" },
  },
  tool("shell"),
  { id: "kb", type: "knowledge_source", name: "handbook", knowledge_source_fields: { source_type: "vector_db" } },
  {
    id: "memory",
    type: "memory_store",
    name: "notes",
    memory_store_fields: { scope: "user", store_type: "sql", path: "postgres://app:hunter2pass@db/notes" },
  },
  {
    id: "capability",
    type: "agent_capability",
    name: "triage",
    agent_capability_fields: { description: "CANARY", tools: ["shell"], mcp_servers: ["mcp:tickets", "mcp:gone"] },
  },
  {
    id: "skill:review",
    type: "skill",
    name: "review",
    version: "1.1.0",
    skill_fields: {
      description: "CANARY",
      definition: { ref: "data:text/plain,CANARY", digest: DIGEST, body: "CANARY" },
      tools: ["tool:shell"],
    },
  },
];

export const documentOf = (components: any[]) => ({
  agbom_version: "0.1.0",
  agent: { agent_id: "scripted-agent", name: "Scripted", description: "CANARY" },
  components,
});

const schemas = join(dirname(require.resolve("@cyclonedx/cyclonedx-library/package.json")), "res/schema");
const ajv = formats.default(new Ajv({ strict: false, formats: { "idn-email": true } }));
// Every URI reference is an IRI reference, so this is the stricter check.
ajv.addFormat("iri-reference", ajv.formats["uri-reference"]!);
for (const name of ["spdx", "jsf-0.82"]) {
  const file = `${name}.SNAPSHOT.schema.json`;
  ajv.addSchema(require(join(schemas, file)), `http://cyclonedx.org/schema/${file}`);
}
const validate = ajv.compile(require(join(schemas, "bom-1.6.SNAPSHOT.schema.json")));

/** What the official schema finds, and what it cannot: a `bom-ref` that repeats, and a reference to nothing. */
export function cycloneDxFaults(bom: any): string[] {
  if (!validate(bom)) return validate.errors!.map(({ instancePath, message }) => `${instancePath} ${message}`);
  const { metadata, components, services = [], compositions, dependencies } = bom as any;
  const refs = [metadata.component, ...components, ...services, ...compositions].flatMap((one) => one["bom-ref"] ?? []);
  const links = [...dependencies, ...compositions].flatMap((one) =>
    [one.ref, one.dependsOn, one.assemblies, one.dependencies].flatMap((link) => link ?? []),
  );
  return [
    ...refs.filter((ref, index) => refs.indexOf(ref) !== index).map((ref) => `${ref} repeats`),
    ...links.filter((link) => !refs.includes(link)).map((link) => `${link} names nothing`),
  ];
}
