import { z } from "zod";
import { USES } from "../component-use.js";
import { count, decision, outcome, pageOf, paging, period, term, text, time, verdict } from "./common.js";

export const COMPONENT_TYPES = [
  "model",
  "mcp_server",
  "a2a_peer",
  "tool",
  "knowledge_source",
  "memory_store",
  "agent_capability",
  "skill",
] as const;

/** Descriptions, a model's arguments and a skill's body are content, and are not here. */
export const component = z.object({
  id: z.string(),
  type: z.string(),
  name: z.string().optional(),
  version: z.string().optional(),
  provider: z.string().optional(),
  endpoint: z.string().optional().describe("With its credentials masked"),
  fields: z.record(z.string(), z.union([z.string(), z.number(), z.array(z.string())])),
});
export type Component = z.infer<typeof component>;

export const inventoryQuery = z.object({
  session: term,
  at: term.optional().describe("A request id. The inventory is the one in force once that step was decided"),
});
export type InventoryQuery = z.input<typeof inventoryQuery>;

export const inventoryMessage = z.object({
  request_id: text,
  at: time,
  method: text,
  decision: decision.nullable(),
  outcome,
  form: z.enum(["snapshot", "diff"]).nullable().describe("Null if it could not be read"),
  applied: z.boolean(),
  added: count,
  removed: count,
  changed: count,
  notes: z.array(z.object({ code: z.string(), message: z.string() })),
});
export type InventoryMessage = z.infer<typeof inventoryMessage>;

const agent = z.object({
  agent_id: z.string().optional(),
  name: z.string().optional(),
  version: z.string().optional(),
  vendor: z.string().optional(),
});

export const inventory = z.object({
  session_id: z.string(),
  verdict: verdict.nullable().describe("The session's, as of ingest"),
  at: text.describe("The request id that was asked for; null for the end of the session"),
  state: z
    .enum(["complete", "partial", "none"])
    .describe("Complete: a snapshot, and every change recorded since, could be read and fitted"),
  agent,
  components: z.array(component),
  messages: z.array(inventoryMessage).describe("The snapshots and changes up to that point, counted or not"),
});
export type Inventory = z.infer<typeof inventory>;

/** The sessions that were active in the period, the latest to arrive first. */
export const componentUsersQuery = z.object({
  ...period,
  type: z.enum(COMPONENT_TYPES),
  name: term.describe("The component's name or id"),
  version: term.optional(),
  agent: term.optional(),
  ...paging(100),
});
export type ComponentUsersQuery = z.input<typeof componentUsersQuery>;

export const componentUse = z.object({
  use: z.enum(USES),
  name: text,
  id: text,
  version: text,
  allowed: z.boolean(),
  denied: z.boolean(),
  held: z.boolean().describe("By an ask or a defer"),
  undecided: z.boolean().describe("A request got no decision, or a log reports a failure of one"),
  signed: z.boolean().describe("At least one of the requests has a valid signature"),
});
export type ComponentUseRow = z.infer<typeof componentUse>;

export const componentUser = z.object({
  session_id: z.string(),
  agent_id: text,
  first_at: time.nullable(),
  last_at: time.nullable(),
  verdict: verdict.nullable(),
  declared: z.boolean().describe("In an inventory or a skill registration that was not only denied"),
  used: z.boolean().describe("Called, loaded or spawned, and not only denied or held; or known to have run"),
  ran: count.nullable().describe("For a tool or an MCP server: its calls that are known to have run, in any version"),
  uses: z.array(componentUse),
});
export type ComponentUser = z.infer<typeof componentUser>;
export const componentUsersPage = pageOf(componentUser).extend({
  version_unknown: count
    .nullable()
    .describe("On the first page of a search for a version: the sessions left out for stating none"),
});
export type ComponentUsersPage = z.infer<typeof componentUsersPage>;
