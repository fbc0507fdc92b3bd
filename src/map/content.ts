import { createHmac } from "node:crypto";
import { canonical } from "../acs/canonical.js";
import { asObject, isObject, type Json, type JsonObject } from "../acs/json.js";
import type { Content } from "../model/event.js";
import { isSecretName, MASK, mask } from "./mask.js";
import { payloadOf, redactedPayload } from "./redactions.js";
import { contentMembers } from "./tables.js";

/** What a sink that asked for content gets of it. */
export type ContentRule = { mode: "include"; maxBytes: number } | { mode: "hash"; key: Buffer };

/** The content of a request, under what its answer says. Both are JSON-RPC envelopes. */
export function exportedContent(request: JsonObject, response: JsonObject, rule: ContentRule): Content {
  const { modifications = null, decision } = asObject(response.result);
  const redacted = modifications !== null || decision === "modify" || undefined;
  const payload = redacted ? redactedPayload(request, modifications) : payloadOf(request);
  if (payload === undefined) return { withheld: "redaction_failed" };
  const members = contentMembers.flatMap((name) => {
    const value = payload[name];
    return value === undefined ? [] : [{ name, value: withoutProvenance(value) }];
  });
  const render = (show: (value: Json) => Json) =>
    JSON.stringify(Object.fromEntries(members.map(({ name, value }) => [name, show(value)])));
  if (rule.mode === "hash") return { form: "hashed", json: render((value) => keyedHash(value, rule.key)), redacted };

  const bytes = Buffer.from(render(masked));
  if (bytes.length <= rule.maxBytes) return { form: "included", json: String(bytes), redacted };
  const json = bytes.toString("utf8", 0, rule.maxBytes).replace(/\uFFFD$/, "");
  return { form: "included", json, redacted, truncated_from_bytes: bytes.length };
}

/** Provenance is exported apart, and its ids would give equal content different hashes. */
function withoutProvenance(member: Json): Json {
  const bare = (item: Json): Json => {
    if (!isObject(item) || !("value" in item)) return item;
    const { provenance: _, ...rest } = item;
    return rest;
  };
  if (Array.isArray(member)) return member.map(bare);
  if (!isObject(member) || "provenance" in member) return bare(member);
  return Object.fromEntries(Object.entries(member).map(([name, item = null]) => [name, bare(item)]));
}

const keyedHash = (value: Json, key: Buffer): string =>
  createHmac("sha256", key)
    .update(typeof value === "string" ? value : canonical(value))
    .digest("hex");

/** In structured content, what shows that a value is a credential is often not in the same string. */
function masked(value: Json): Json {
  if (typeof value === "string") return mask(value);
  if (Array.isArray(value)) return value.map((item, index) => (namesSecret(value[index - 1]) ? MASK : masked(item)));
  if (!isObject(value)) return value;
  const isSecretPair = namesSecret(value.name) || namesSecret(value.key);
  return Object.fromEntries(
    Object.entries(value).map(([name, inner = null]) => [
      mask(name),
      isSecretName(name) || (isSecretPair && name === "value") ? MASK : masked(inner),
    ]),
  );
}

const namesSecret = (value: Json | undefined) => typeof value === "string" && isSecretName(value);
