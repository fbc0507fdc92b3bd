import { canonical, canonicalAround } from "../acs/canonical.js";
import { sha256Hex } from "../acs/chain.js";
import { asArray, asObject, isObject, type Json, type JsonObject } from "../acs/json.js";
import { AGBOM_SNAPSHOT } from "../map/component-uses.js";
import { summariseAgent, summariseComponent } from "../map/components.js";
import type { Component, Inventory, InventoryMessage } from "../model/answers/agbom.js";
import type { Step } from "../model/answers/steps.js";
import { markOf } from "../model/mark.js";

const NOTES = {
  rejected: "The Guardian refused the request before trusting it.",
  badly_signed: "The request or its answer has a wrong signature.",
  unproven: "It has no valid signature, in a session whose other steps have.",
  replayed: "Its request id had been used before.",
  denied: "The Guardian denied it.",
  held: "The Guardian held it, and no approval is recorded.",
  failed_closed: "Its decision failed, and the agent blocked it.",
  failed_open: "Its decision failed, and the agent went on.",
  ungoverned: "The Guardian did not allow it, but the step was ungoverned.",
  violated: "It was refused, yet the agent's host says that it went ahead.",
  undecided: "No decision on it is recorded.",
  modified: "The Guardian answered modify, which ACS does not define here. It is shown as it was sent.",
  reordered: "It was received before one with an earlier timestamp. The timestamps decide the order.",
  erased: "Its record has been erased or has expired, so what it said is unknown.",
  record_missing: "Its record is missing from the ledger, or damaged. Run verify on the session.",
  not_recorded: "Only a report tells of it: the request itself was never recorded.",
  ambiguous: "Its record can be read in more than one way.",
  malformed: "It does not hold exactly one well-formed snapshot or diff.",
  no_snapshot: "No snapshot comes before this change, so the rest of the inventory is unknown.",
  hash_mismatch: "Its agbom_hash is not the hash of the document.",
  duplicate_component: "It lists a component twice. The last is kept.",
  unnamed_component: "It lists a component that has no id.",
  already_present: "It adds a component that the inventory already had.",
  not_present: "It removes or changes a component that the inventory did not have.",
  before_differs: "A changed component was not what `before` says, so a change may have gone unreported.",
};
type Note = keyof typeof NOTES;

export type Unreadable = Extract<Note, "erased" | "record_missing" | "not_recorded" | "ambiguous">;
export type InventoryStep = Pick<
  Step,
  "request_id" | "at" | "record" | "method" | "decision" | "outcome" | "approval" | "signature"
>;

interface Held {
  component: Component;
  /** Of the component as it was sent, so that a change to a member that is withheld still shows. */
  mark: string;
}
type Components = Map<string, Held>;

const keyOf = ({ type, id }: JsonObject) => canonical([type ?? null, id ?? null]);
/** Who declared it may differ between a snapshot and a later `before`. */
const contentMark = (sent: JsonObject) => markOf(canonicalAround(sent, "registration_provenance")());

/** A session's inventory, from its snapshots and changes in order. */
export class InventoryFold {
  readonly #messages: InventoryMessage[] = [];
  readonly #requestIds = new Set<string>();
  #components: Components = new Map();
  #agent: Inventory["agent"] = {};
  #state: Inventory["state"] = "none";
  #hasSnapshot = false;
  #lastRecord = 0;

  /** `signed`: the session has valid signatures. */
  constructor(private readonly signed: boolean) {}

  get result(): Pick<Inventory, "state" | "agent" | "components" | "messages"> {
    const components = [...this.#components.values()].map(({ component }) => component);
    return { state: this.#state, agent: this.#agent, components, messages: this.#messages };
  }

  take(step: InventoryStep, payload: JsonObject | Unreadable): void {
    const exclusion = this.#exclusion(step);
    const caveat = exclusion ?? caveatOf(step);
    const content = typeof payload === "string" ? payload : contentOf(step.method, payload);
    const faults = new Set<Note>(typeof content === "string" ? [content] : []);
    const applied = !exclusion && typeof content !== "string";
    const counts = applied ? this.#apply(content, faults) : { added: 0, removed: 0, changed: 0 };
    // A step that is merely unproven may be genuine, and then the inventory lacks it.
    if (exclusion ? exclusion === "unproven" && this.#hasSnapshot : faults.size > 0) this.#state = "partial";

    const { request_id, at, method, decision, outcome } = step;
    const form = typeof content === "string" ? null : content.form;
    const order = applied && step.record < this.#lastRecord ? "reordered" : undefined;
    if (applied) this.#lastRecord = step.record;
    const notes = ([caveat, order, ...faults] as const)
      .filter((code) => code !== undefined)
      .map((code) => ({ code, message: NOTES[code] }));
    this.#messages.push({ request_id, at, method, decision, outcome, form, applied, ...counts, notes });
  }

  #exclusion({ outcome, signature, request_id, decision, approval }: InventoryStep): Note | undefined {
    if (outcome === "rejected") return outcome;
    if (signature === "invalid") return "badly_signed";
    if (this.signed && signature !== null && signature !== "valid") return "unproven";
    // Only a credible use of an id makes a later one a replay.
    if (request_id !== null && this.#requestIds.has(request_id)) return "replayed";
    if (request_id !== null) this.#requestIds.add(request_id);
    if (outcome === "failed_closed") return outcome;
    if (outcome !== "decided" && outcome !== "unresolved") return undefined;
    if (decision === "deny") return "denied";
    return (decision === "ask" || decision === "defer") && approval !== "granted" ? "held" : undefined;
  }

  #apply({ form, body }: Content, faults: Set<Note>) {
    if (form === "diff") {
      if (!this.#hasSnapshot) faults.add("no_snapshot");
      return applyDiff(this.#components, body, faults);
    }
    const before = this.#components;
    const now: Components = new Map();
    for (const sent of asArray(body.components)) if (put(now, sent, faults)) faults.add("duplicate_component");
    const stated = body.agbom_hash;
    if (stated !== undefined && stated !== sha256Hex(canonicalAround(body, "agbom_hash")()))
      faults.add("hash_mismatch");
    this.#components = now;
    this.#agent = summariseAgent(asObject(body.agent));
    this.#hasSnapshot = true;
    this.#state = "complete";
    const kept = [...now].filter(([key]) => before.has(key));
    const changed = kept.filter(([key, { mark }]) => before.get(key)?.mark !== mark).length;
    return { added: now.size - kept.length, removed: before.size - kept.length, changed };
  }
}

function caveatOf({ outcome, decision }: InventoryStep): Note | undefined {
  if (outcome === "failed_open" || outcome === "violated") return outcome;
  if (outcome === "ungoverned" && decision !== "allow") return outcome;
  return decision === null ? "undecided" : decision === "modify" ? "modified" : undefined;
}

interface Content {
  form: "snapshot" | "diff";
  body: JsonObject;
}

function contentOf(method: string | null, { agbom, full_snapshot, diff }: JsonObject): Content | "malformed" {
  const document = method === AGBOM_SNAPSHOT ? agbom : full_snapshot;
  if (method === AGBOM_SNAPSHOT || diff === undefined)
    return isObject(document) && Array.isArray(document.components)
      ? { form: "snapshot", body: document }
      : "malformed";
  if (document !== undefined || !isObject(diff)) return "malformed";
  const lists = [diff.added, diff.removed, diff.changed].filter((list) => list !== undefined);
  return lists.length > 0 && lists.every(Array.isArray) ? { form: "diff", body: diff } : "malformed";
}

/** Returns whether it took another's place. */
function put(components: Components, value: Json | undefined, faults: Set<Note>): boolean {
  const sent = asObject(value);
  const mark = contentMark(sent);
  const isNamed = typeof sent.id === "string";
  if (!isNamed) faults.add("unnamed_component");
  const key = isNamed ? keyOf(sent) : mark;
  const known = components.has(key);
  if (isObject(value)) components.set(key, { component: summariseComponent(sent), mark });
  return known;
}

/** Removals come first, so that removing and adding one id in one diff replaces it. */
function applyDiff(components: Components, diff: JsonObject, faults: Set<Note>) {
  const [removed, changed, added] = [asArray(diff.removed), asArray(diff.changed), asArray(diff.added)];
  for (const gone of removed) if (!components.delete(keyOf(asObject(gone)))) faults.add("not_present");
  for (const change of changed.map(asObject)) {
    const held = components.get(keyOf(change));
    if (!held) faults.add("not_present");
    else if (held.mark !== contentMark(asObject(change.before))) faults.add("before_differs");
    if (isObject(change.after) && keyOf(change.after) !== keyOf(change)) components.delete(keyOf(change));
    put(components, change.after, faults);
  }
  for (const sent of added) if (put(components, sent, faults)) faults.add("already_present");
  return { added: added.length, removed: removed.length, changed: changed.length };
}
