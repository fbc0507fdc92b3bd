import { sha256Hex } from "../acs/chain.js";
import type { JsonObject } from "../acs/json.js";
import type { Posture } from "../acs/protocol.js";
import type { Random } from "./random.js";
import { code, logs, noun, prose, sentence, sourcePath, type Writer } from "./text.js";

export interface Tool {
  name: string;
  capability: string;
  operation: string;
  arguments(random: Random): Record<string, string | number>;
  output: Writer;
}

export const SHELL: Tool = {
  name: "shell",
  capability: "process.execute",
  operation: "execute",
  arguments: (random) => ({
    command: `${random.pick(["npm test --", "git log --oneline", "git diff", "wc -l"])} ${sourcePath(random)}`,
  }),
  output: logs,
};

const READ_FILE: Tool = {
  name: "read_file",
  capability: "filesystem.read",
  operation: "read",
  arguments: (random) => ({ path: sourcePath(random), limit: random.integer(20, 400) }),
  output: code,
};

const WRITE_FILE: Tool = {
  name: "write_file",
  capability: "filesystem.write",
  operation: "write",
  arguments: (random) => ({ path: sourcePath(random), content: code(random, random.skewed(80, 900)) }),
  output: logs,
};

const HTTP_GET: Tool = {
  name: "http_get",
  capability: "network.egress",
  operation: "read",
  arguments: (random) => ({ url: `https://docs.example.com/${noun(random)}/${noun(random)}` }),
  output: prose,
};

const SQL_QUERY: Tool = {
  name: "sql_query",
  capability: "database.read",
  operation: "query",
  arguments: (random) => ({
    statement: `SELECT ${noun(random)}_id, count(*) FROM ${noun(random)}s GROUP BY 1 LIMIT ${random.integer(5, 500)}`,
  }),
  output: logs,
};

/** In no profile, so that only a planted incident reads it. */
export const READ_SECRET: Tool = {
  name: "read_secret",
  capability: "secrets.read",
  operation: "read",
  arguments: (random) => ({ name: `${noun(random)}/${noun(random)}-key`, version: random.integer(1, 9) }),
  output: logs,
};

export const SEND_EMAIL: Tool = {
  name: "send_email",
  capability: "messaging.send",
  operation: "send",
  arguments: (random) => ({
    to: `${noun(random)}-team@example.com`,
    subject: sentence(random),
    body: prose(random, random.skewed(80, 600)),
  }),
  output: logs,
};

export interface Profile {
  agentId: string;
  name: string;
  platform: string;
  environment: "staging" | "production";
  model: string;
  tools: Tool[];
  posture: Posture;
  usesTurns: boolean;
  /** ACS wants provenance on all of an agent's data, or on none. */
  tracksProvenance: boolean;
}

export const PROFILES: Profile[] = [
  {
    agentId: "coding-assistant",
    name: "Coding assistant",
    platform: "ide-plugin",
    environment: "staging",
    model: "example-large",
    tools: [SHELL, READ_FILE, WRITE_FILE, HTTP_GET],
    posture: "fail_open",
    usesTurns: true,
    tracksProvenance: true,
  },
  {
    agentId: "support-agent",
    name: "Support agent",
    platform: "helpdesk",
    environment: "production",
    model: "example-small",
    tools: [SQL_QUERY, SEND_EMAIL, HTTP_GET],
    posture: "fail_closed",
    usesTurns: true,
    tracksProvenance: true,
  },
  {
    agentId: "research-agent",
    name: "Research agent",
    platform: "notebook",
    environment: "production",
    model: "example-large",
    tools: [HTTP_GET, READ_FILE, SQL_QUERY],
    posture: "fail_open",
    usesTurns: true,
    tracksProvenance: true,
  },
  {
    agentId: "release-bot",
    name: "Release bot",
    platform: "ci-runner",
    environment: "production",
    model: "example-small",
    tools: [SHELL, READ_FILE, SEND_EMAIL],
    posture: "fail_closed",
    usesTurns: false,
    tracksProvenance: false,
  },
];

export const ROLES = ["developer", "analyst", "support", "operator"];

export const SKILLS = ["code-review", "release-notes", "invoice-lookup"].map((name) => ({
  name,
  id: `skill:${name}`,
  ref: `https://skills.example.com/${name}`,
  digest: { algorithm: "sha-256", value: sha256Hex(name) },
}));

export type Skill = (typeof SKILLS)[number];

export const mcpServer = (name: string): JsonObject => ({
  id: `mcp:${name}`,
  type: "mcp_server",
  name,
  version: "2.1.0",
  endpoint: `https://mcp.example.com/${name}`,
  mcp_server_fields: { tools: ["search"] },
});

export const componentsOf = ({ model, tools }: Profile): JsonObject[] => [
  {
    id: `model:${model}`,
    type: "model",
    name: model,
    version: "3.0",
    provider: "example",
    endpoint: "https://models.example.com/v1",
    model_fields: { context_window: 200_000 },
  },
  ...tools.map(({ name, capability }) => ({
    id: `tool:${name}`,
    type: "tool",
    name,
    version: "1.4.0",
    provider: "builtin",
    tool_fields: { capability },
  })),
  mcpServer("tickets"),
  {
    id: "kb:handbook",
    type: "knowledge_source",
    name: "handbook",
    knowledge_source_fields: { source_type: "vector_db" },
  },
  { id: "memory:notes", type: "memory_store", name: "notes", memory_store_fields: { scope: "user", store_type: "kv" } },
];
