import { canonical } from "../acs/canonical.js";
import { sha256Hex } from "../acs/chain.js";
import type { JsonObject } from "../acs/json.js";
import type { Component, Inventory } from "../model/answers/agbom.js";
import { PRODUCT } from "./tables.js";
import { nonEmpty } from "./values.js";

// ACS's draft mapping gives three types as components of type `service`, which CycloneDX does not have. Here they go
// in `services`. A value that has no valid place in CycloneDX is kept as a property.

const SERVICE_TYPES = new Set(["mcp_server", "a2a_peer", "knowledge_source"]);
const COMPONENT_TYPES = new Map([
  ["model", "machine-learning-model"],
  ["memory_store", "data"],
]);
const COMPOSED_TYPES = new Set(["skill", "agent_capability"]);
/** The fields that list other components, and the type of those. */
const PARTS = {
  tools: "tool",
  mcp_servers: "mcp_server",
  a2a_peers: "a2a_peer",
  models: "model",
  composed_skills: "skill",
};
const HASHES = new Map([
  ["sha-256", { alg: "SHA-256", form: /^[0-9a-f]{64}$/i }],
  ["sha-512", { alg: "SHA-512", form: /^[0-9a-f]{128}$/i }],
]);

const CHARACTER = String.raw`(?:[\w.~!$&'()*+,;=-]|%[0-9a-f]{2})`;
const AUTHORITY = String.raw`(?:(?:${CHARACTER}|:)*@)?${CHARACTER}*(?::\d*)?`;
const PATH = `(?:${CHARACTER}|[:@/])*`;
const TAIL = `(?:${CHARACTER}|[:@/?])*`;
/** RFC 3986, without IP literals. */
const URI = new RegExp(
  `^[a-z][a-z0-9+.-]*:(?://${AUTHORITY}(?:/${PATH})?|(?![/?#]/|[?#]|$)${PATH})(?:\\?${TAIL})?(?:#${TAIL})?$`,
  "i",
);

function asUri(endpoint: string | undefined): string | undefined {
  const encoded = endpoint?.replace(/\[REDACTED\]|[^\x21-\x7e]+/g, encodeURIComponent);
  return encoded !== undefined && URI.test(encoded) ? encoded : undefined;
}

const properties = (values: Record<string, Component["fields"][string] | null | undefined>) =>
  Object.entries(values).flatMap(([name, value]) =>
    [value ?? []].flat().map((item) => ({ name, value: String(item) })),
  );

/** Gives each thing a `bom-ref` of its own: the name that it asks for, if that is free. */
class References {
  readonly #next = new Map<string, number>();

  take(wanted: string): string {
    // CycloneDX keeps this prefix for links to other BOMs.
    const base = wanted.startsWith("urn:cdx:") ? `acs:${wanted}` : wanted;
    let [reference, n] = [base, this.#next.get(base) ?? 1];
    while (this.#next.has(reference)) reference = `${base}-${++n}`;
    this.#next.set(reference, 1).set(base, n);
    return reference;
  }
}

function entryOf({ id, type, name, version, provider, endpoint, fields }: Component, reference: string): JsonObject {
  const own = Object.entries(fields).map(([field, value]) => [`acs:${field.replaceAll(".", ":")}`, value]);
  const entry = {
    "bom-ref": reference,
    name: name ?? (id || type),
    version,
    properties: properties({ "acs:type": type, "acs:id": id, "acs:endpoint": endpoint, ...Object.fromEntries(own) }),
  };
  const organisation = provider === undefined ? undefined : { name: provider };
  if (SERVICE_TYPES.has(type)) {
    const uri = asUri(endpoint);
    return { ...entry, provider: organisation, endpoints: uri === undefined ? undefined : [uri] };
  }
  const hash = HASHES.get(String(fields["definition.digest.algorithm"]));
  const content = String(fields["definition.digest.value"]);
  const hashes = hash?.form.test(content) ? [{ alg: hash.alg, content }] : undefined;
  return { type: COMPONENT_TYPES.get(type) ?? "application", ...entry, supplier: organisation, hashes };
}

/** The same inventory always gives the same document. */
export function toCycloneDx(inventory: Inventory): JsonObject {
  const references = new References();
  const entries = inventory.components.map((component) => ({
    component,
    ref: references.take(component.id || component.type),
  }));
  const { agent } = inventory;
  const agentRef = references.take(agent.agent_id ?? "agent");
  // Parts are listed by id, or by some producers by name. An id goes first.
  const byName = new Map([
    ...entries.map(({ component: { type, name }, ref }) => [`${type} ${name ?? ""}`, ref] as const),
    ...entries.map(({ component: { type, id }, ref }) => [`${type} ${id}`, ref] as const),
  ]);
  const wholes = entries.map(({ component, ref }) => {
    const listed = Object.entries(PARTS).flatMap(([field, type]) =>
      [component.fields[field] ?? []].flat().map((name) => byName.get(`${type} ${name}`)),
    );
    const parts = [...new Set(listed.filter((part) => part !== undefined))].filter((part) => part !== ref);
    return { ref, parts, isComposed: COMPOSED_TYPES.has(component.type), isWhole: !listed.includes(undefined) };
  });
  const listOf = (services: boolean) =>
    entries
      .filter(({ component }) => SERVICE_TYPES.has(component.type) === services)
      .map(({ component, ref }) => entryOf(component, ref));

  const bom = {
    version: 1,
    metadata: {
      timestamp: inventory.messages.findLast(({ applied }) => applied)?.at,
      lifecycles: [{ phase: "operations" }],
      tools: { components: [{ type: "application", ...PRODUCT }] },
      component: {
        type: "application",
        "bom-ref": agentRef,
        name: agent.name ?? agent.agent_id ?? "agent",
        version: agent.version,
        supplier: agent.vendor === undefined ? undefined : { name: agent.vendor },
      },
      properties: properties({
        "acs:session_id": inventory.session_id,
        "acs:request_id": inventory.at,
        "acs_trail:verdict": inventory.verdict,
        "acs_trail:state": inventory.state,
        "acs_trail:note": inventory.messages.flatMap(({ request_id, applied, notes }) =>
          notes.map(({ code }) => `${request_id ?? "A request"} (${applied ? "applied" : "not applied"}): ${code}`),
        ),
      }),
    },
    components: listOf(false),
    services: nonEmpty(listOf(true)),
    dependencies: [
      { ref: agentRef, dependsOn: entries.map(({ ref }) => ref) },
      ...wholes.flatMap(({ ref, parts }) => (parts.length > 0 ? { ref, dependsOn: parts } : [])),
    ],
    compositions: [
      { aggregate: inventory.state === "complete" ? "complete" : "unknown", dependencies: [agentRef] },
      ...wholes
        .filter(({ isComposed }) => isComposed)
        .map(({ ref, parts, isWhole }) => ({
          "bom-ref": references.take(`${ref}-composition`),
          aggregate: isWhole ? "complete" : "incomplete",
          assemblies: parts,
        })),
    ],
  };
  const serialNumber = sha256Hex(canonical(bom)).replace(
    /^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/,
    "urn:uuid:$1-$2-8$3-8$4-$5",
  );
  return { bomFormat: "CycloneDX", specVersion: "1.6", serialNumber, ...bom };
}
