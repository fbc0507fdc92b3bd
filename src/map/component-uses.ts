import { asArray, asObject, type Json, type JsonObject } from "../acs/json.js";
import { SUBAGENT_START } from "../acs/protocol.js";
import { type ComponentUse, useMemo } from "../model/component-use.js";
import { label } from "../model/text.js";
import { mask } from "./mask.js";

export const AGBOM_SNAPSHOT = "agbom/snapshot";
export const AGBOM_CHANGED = "agbom/changed";

const MAX_TYPE_LENGTH = 32;
const MAX_VERSION_LENGTH = 64;
/** How several hosts name a tool of an MCP server. */
const MCP_TOOL_NAME = /^mcp__(.+?)__./;

/** A name is masked only if it is a URL: elsewhere `token:v2` is no credential, and masking would merge names. */
export const identifier = (text: string, limit?: number): string =>
  label(text.includes("://") ? mask(text) : text, limit);

/** As the index holds it. */
export const indexed = (value: unknown, limit?: number): string =>
  typeof value === "string" ? identifier(value, limit).replaceAll("\t", " ") : "";

export const indexedVersion = (value: unknown): string => indexed(value, MAX_VERSION_LENGTH);

/** The components that a snapshot or a change says the agent has. */
export function declaredIn({ agbom, full_snapshot, diff }: JsonObject): (Json | undefined)[] {
  const { added, changed } = asObject(diff);
  const listed = asArray(asObject(agbom ?? full_snapshot).components);
  return [...listed, ...asArray(added), ...asArray(changed).map((change) => asObject(change).after)];
}

type Named = Partial<Record<"type" | "name" | "id" | "provider" | "version", unknown>>;

function memosOf(use: ComponentUse["use"], { type, name, id, provider, version }: Named): string[] {
  const named = { name: indexed(name), id: indexed(id), provider: indexed(provider), version: indexedVersion(version) };
  return named.name || named.id ? [useMemo({ type: indexed(type, MAX_TYPE_LENGTH), use, ...named })] : [];
}

export const callMemos = (name: string, version?: unknown, provider?: unknown): string[] =>
  memosOf("called", { type: "tool", name, version, provider: MCP_TOOL_NAME.exec(name)?.[1] ?? provider });

/** The memos of the components that a request names. `called` is the tool that it calls, if it calls one. */
export function useMemos(method: string, payload: JsonObject, called: string | undefined): string[] | undefined {
  if (called !== undefined) return callMemos(called, asObject(payload.tool).version, asObject(payload.tool).provider);
  switch (method) {
    case AGBOM_SNAPSHOT:
    case AGBOM_CHANGED: {
      const components = declaredIn(payload).map(asObject);
      const all = components.flatMap(({ type, name, id, version }) => memosOf("declared", { type, name, id, version }));
      return [...new Set(all)];
    }
    case "steps/skillRegister": {
      const { name, version } = asObject(payload.skill);
      return memosOf("registered", { type: "skill", id: payload.skill_id, name, version });
    }
    case "steps/skillLoad":
      return memosOf("loaded", { type: "skill", id: payload.skill_id });
    case SUBAGENT_START:
      return memosOf("spawned", { type: "model", id: asObject(payload.subagent_descriptor).model_id });
    default:
      return undefined;
  }
}
