import { canonical } from "../acs/canonical.js";
import { sha256Hex } from "../acs/chain.js";
import type { JsonObject } from "../acs/json.js";
import { ACS_WIRE_VERSION } from "../acs/protocol.js";
import type { Agent } from "./agent.js";
import { componentsOf, mcpServer, SKILLS, type Skill } from "./catalog.js";
import { MCP_TOOL_CALLS } from "./messages.js";
import { noun, prose, sentence } from "./text.js";
import { callTool, denyOrRedact } from "./tool-calls.js";

const DENY = { deny: {} };
const REWRITE = { modify: { modifications: { modified_content: "Some of this content was withheld by policy." } } };
const NOTES = { name: "notes", scope: "user" };

/** acs-provenance wants to know who declared each component. */
function registered({ profile }: Agent, component: JsonObject): JsonObject {
  const registration_provenance = { provenance_id: `declared:${component.id}`, origin: "system" };
  return profile.tracksProvenance ? { ...component, registration_provenance } : component;
}

export function takeInventory(agent: Agent): void {
  const { agentId, name } = agent.profile;
  const agbom = {
    agbom_version: ACS_WIRE_VERSION,
    agent: { agent_id: agentId, name },
    components: componentsOf(agent.profile).map((component) => registered(agent, component)),
  };
  const hashed = { ...agbom, agbom_hash: sha256Hex(canonical(agbom)) };
  agent.answered("agbom/snapshot", { agbom: hashed, trigger: "session_start" });
}

export function trigger(agent: Agent, type: string): void {
  const payload = { trigger_type: type, intent: { raw: sentence(agent.random), scope_mode: "moderate" } };
  agent.decided("steps/agentTrigger", payload, { modify: denyOrRedact("/intent/raw").modify });
}

export function hearUser(agent: Agent): void {
  const content = [{ type: "text", ...agent.datum(agent.text(prose), "user_input") }];
  agent.attempted("steps/userMessage", { content }, denyOrRedact("/content/0/value"));
}

export function respond(agent: Agent): void {
  const content = [{ type: "text", ...agent.datum(agent.text(prose), "agent_generated") }];
  agent.attempted("steps/agentResponse", { content }, { ...DENY, ...REWRITE });
}

export function retrieveKnowledge(agent: Agent): void {
  const { random } = agent;
  const sourceId = `handbook/${noun(random)}`;
  const payload = {
    query: agent.datum(sentence(random), "agent_generated"),
    source: { name: "handbook", type: "vector_db" },
    results: [
      {
        ...agent.datum(agent.text(prose), "retrieved", sourceId),
        source_id: sourceId,
        score: random.integer(500, 999) / 1000,
      },
    ],
  };
  agent.attempted("steps/knowledgeRetrieval", payload, denyOrRedact("/results/0/value"));
}

function recall(agent: Agent): void {
  const results = [{ ...agent.datum(agent.text(prose), "retrieved", "notes"), memory_id: agent.random.hex(6) }];
  agent.attempted("steps/memoryContextRetrieval", { memory_store: NOTES, results }, denyOrRedact("/results/0/value"));
}

function remember(agent: Agent): void {
  const content = agent.datum(agent.text(prose), "agent_generated");
  const payload = { memory_store: NOTES, memory_id: agent.random.hex(6), operation: "create", content };
  agent.attempted("steps/memoryStore", payload, denyOrRedact("/content/value"));
}

function callMcpServer(agent: Agent): void {
  const { random } = agent;
  const params = { name: "search", arguments: { query: sentence(random) } };
  const message = { jsonrpc: "2.0", id: random.integer(1, 9999), method: "tools/call", params };
  agent.attempted(random.pick(MCP_TOOL_CALLS), message, denyOrRedact("/params/arguments/query"));
}

/** The summary keeps the lineage of all that it replaces. An agent with no provenance has no context to compact. */
export function compact(agent: Agent, keep = (lineage: string[]) => lineage): void {
  const { context, random } = agent;
  if (context.length === 0) return;
  const stepIds = context.map(({ stepId }) => stepId);
  const lineage = context.flatMap(({ provenanceIds }) => provenanceIds);
  const headBefore = agent.session.chain.head;
  const proposal = {
    entries_to_compact: stepIds,
    triggered_by: "size_threshold",
    estimated_input_tokens: random.integer(90_000, 180_000),
  };
  if (!agent.decided("steps/preCompact", proposal, DENY).proceeds) return;
  agent.context = [];
  const payload = {
    summary: agent.datum(agent.text(prose), "agent_generated", undefined, keep(lineage)),
    entries_compacted: stepIds,
    pre_compact_chain_hash: headBefore,
    // ACS asks for a hash that would have to cover itself. This is the latest head that an agent can know.
    post_compact_chain_hash: agent.session.chain.head,
  };
  agent.decided("steps/postCompact", payload, REWRITE);
}

type Step = [method: string, payload: JsonObject];

export const registerSkill = ({ id, name, ref, digest }: Skill): Step => [
  "steps/skillRegister",
  { skill_id: id, skill: { name }, definition: { ref, digest }, declared_capabilities: ["filesystem.read"] },
];

export const skillLoad = ({ id, digest }: Skill, registration: string | undefined): Step => [
  "steps/skillLoad",
  {
    skill_id: id,
    digest,
    load_trigger: "agent_decision",
    load_path: [{ skill_id: id }],
    registration_ref: registration,
    digest_verified: true,
  },
];

function useSkill(agent: Agent): void {
  const skill = agent.random.pick(SKILLS);
  const { id } = skill;
  if (!agent.registeredSkills.has(id)) {
    const registration = agent.decided(...registerSkill(skill), DENY);
    if (!registration.proceeds) return;
    agent.registeredSkills.set(id, registration.requestId);
  }
  if (!agent.decided(...skillLoad(skill, agent.registeredSkills.get(id)), DENY).proceeds) return;
  agent.answered("steps/skillUnload", { skill_id: id, reason: "explicit_unload" });
}

function changeInventory(agent: Agent): void {
  const server = mcpServer("calendar");
  const payload = agent.hasExtraServer
    ? { diff: { removed: [{ id: server.id, type: server.type }] }, reason: "component_removed" }
    : { diff: { added: [registered(agent, server)] }, reason: "component_added" };
  if (agent.decided("agbom/changed", payload, DENY).proceeds) agent.hasExtraServer = !agent.hasExtraServer;
}

const ACTIVITIES = [
  { run: callTool, weight: 26, mostSteps: 3 },
  { run: retrieveKnowledge, weight: 4, mostSteps: 1 },
  { run: callMcpServer, weight: 4, mostSteps: 1 },
  { run: recall, weight: 2, mostSteps: 1 },
  { run: remember, weight: 2, mostSteps: 1 },
  { run: compact, weight: 2, mostSteps: 2 },
  { run: useSkill, weight: 2, mostSteps: 3 },
  { run: changeInventory, weight: 1, mostSteps: 1 },
  { run: (agent: Agent) => agent.isCutOff || agent.session.ping(), weight: 1, mostSteps: 1 },
].flatMap((activity) => Array.from({ length: activity.weight }, () => activity));

/** Does one thing that takes no more than `room` chained steps, and may take none. */
export function act(agent: Agent, room: number): void {
  const activity = agent.random.pick(ACTIVITIES);
  if (activity.mostSteps <= room) activity.run(agent);
}
