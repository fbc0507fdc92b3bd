import { entryContent, entryHash, GENESIS, isHash } from "../../acs/chain.js";
import { asObject, asString, type Json, type JsonObject } from "../../acs/json.js";
import { isAcsMethod } from "../../acs/protocol.js";
import { entryDeviations } from "../../acs/shapes/deviations.js";
import type { CheckedEntries, CheckedRequest } from "../../model/fact.js";
import { asLabel } from "../../model/text.js";
import { parseTime } from "../../model/time.js";
import type { FaultCode } from "../../model/verdict.js";
import { lacksRequestHash } from "./exhibit.js";
import { isUnapprovedExtension } from "./traits.js";

/** Checks a step's entries against themselves, its request and its published head. `list` is not empty. */
export function checkEntries(list: Json[], request: CheckedRequest, head: string | undefined): CheckedEntries {
  const entries = list.map(asObject);
  const codes = new Set<FaultCode>();
  let from: string | undefined;
  let to = GENESIS;
  for (const entry of entries) {
    const stated = entry.previous_hash ?? null;
    const previous = isHash(stated) ? stated : GENESIS;
    if ((stated !== null && previous === GENESIS) || (from !== undefined && previous !== to))
      codes.add("link_mismatch");
    from ??= previous;
    const computed = entryHash(entryContent(entry), previous);
    to = computed;
    if (computed === entry.entry_hash) continue;
    codes.add("entry_hash_mismatch");
    // Going on from the stated hash keeps one changed entry from also showing as a gap after it.
    if (isHash(entry.entry_hash)) to = entry.entry_hash;
  }
  const ownership = ownershipFault(entries, request);
  if (ownership) codes.add(ownership);
  if (head !== undefined && head !== to) codes.add("head_mismatch");
  const writtenAt = parseTime(entries[0]?.timestamp);
  return {
    from: from ?? GENESIS,
    to,
    count: entries.length,
    writtenAt: writtenAt === request.time ? undefined : writtenAt,
    extendsUnapproved: entries.some(isUnapprovedExtension) || undefined,
    unhashed: lacksRequestHash(entries),
    defects: [...codes].map((code) => ({ code })),
    deviations: entries.slice(0, 4).flatMap(entryDeviations),
  };
}

/** Exactly one entry may record a request. Otherwise a removed step's entry could ride on its neighbour's record. */
function ownershipFault(entries: JsonObject[], request: CheckedRequest): FaultCode | undefined {
  const [own, ...others] = entries.filter(({ step_type: type, request_hash: hash }) => {
    if (type === "intent_extension") return false;
    return hash !== undefined || asLabel(type) === request.method || isAcsMethod(asString(type) ?? "");
  });
  if (!own || others.length > 0 || asLabel(own.step_type) !== request.method) return "entry_mismatch";
  if (own.request_hash === undefined) return undefined;
  return own.request_hash === request.requestHash ? undefined : "request_hash_mismatch";
}
