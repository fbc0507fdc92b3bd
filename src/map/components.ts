import { asObject, asString, type JsonObject } from "../acs/json.js";
import type { Component, Inventory } from "../model/answers/agbom.js";
import { identifier } from "./component-uses.js";
import { MASK } from "./mask.js";
import { compilePath } from "./paths.js";
import { asInteger, asProse, asToken, nonEmpty } from "./values.js";

// The gate through which an AgBOM leaves the ledger. Values are picked by name, so descriptions, a model's arguments,
// a skill's body and members that ACS does not define stay behind.

const MAX_LOCATION_LENGTH = 1024;
/** These URIs are the content itself, not a place. */
const INLINE = /^\s*(?:data|javascript):/i;

type Value = Component["fields"][string];

const asIdentifier = (value: unknown) => (typeof value === "string" && value !== "" ? identifier(value) : undefined);
const asIdentifiers = (value: unknown) =>
  Array.isArray(value) ? nonEmpty(value.flatMap((item) => asIdentifier(item) ?? [])) : undefined;

function asLocation(value: unknown): string | undefined {
  const inline = INLINE.exec(asString(value) ?? "")?.[0];
  return inline ? inline.trim() + MASK : asProse(value, MAX_LOCATION_LENGTH);
}

/** By their path within `<type>_fields`. */
const FIELDS = Object.entries<(value: unknown) => Value | undefined>({
  context_window: asInteger,
  protocol_version: asIdentifier,
  agent_card_ref: asLocation,
  capability: asIdentifier,
  source_type: asToken,
  schema_ref: asLocation,
  scope: asToken,
  store_type: asIdentifier,
  path: asLocation,
  window_size: asInteger,
  "definition.ref": asLocation,
  "definition.digest.algorithm": asToken,
  "definition.digest.value": asIdentifier,
  declared_capabilities: asIdentifiers,
  tools: asIdentifiers,
  mcp_servers: asIdentifiers,
  a2a_peers: asIdentifiers,
  models: asIdentifiers,
  composed_skills: asIdentifiers,
}).map(([name, read]) => ({ name, read, find: compilePath(name) }));

export function summariseComponent(component: JsonObject): Component {
  const type = asToken(component.type) ?? "unknown";
  const own = component[`${type}_fields`];
  const { origin, source_id } = asObject(component.registration_provenance);
  const fields: [string, Value | undefined][] = [
    ...FIELDS.map(({ name, read, find }): [string, Value | undefined] => [name, read(find(own))]),
    ["provenance.origin", asToken(origin)],
    ["provenance.source_id", asLocation(source_id)],
  ];
  return {
    id: asIdentifier(component.id) ?? "",
    type,
    name: asIdentifier(component.name),
    version: asIdentifier(component.version),
    provider: asIdentifier(component.provider),
    endpoint: asLocation(component.endpoint),
    fields: Object.fromEntries(fields.filter((field): field is [string, Value] => field[1] !== undefined)),
  };
}

export const summariseAgent = ({ agent_id, name, version, vendor }: JsonObject): Inventory["agent"] => ({
  agent_id: asIdentifier(agent_id),
  name: asIdentifier(name),
  version: asIdentifier(version),
  vendor: asIdentifier(vendor),
});
