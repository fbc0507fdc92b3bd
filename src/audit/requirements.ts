import { SESSION_END, SESSION_START, TOOL_CALL_REQUEST, TOOL_CALL_RESULT } from "../acs/protocol.js";
import { AGBOM_CHANGED } from "../map/component-uses.js";
import { type Conformance, SIGN, type Sign } from "../model/conformance.js";
import type { Evidence, Session } from "../model/session.js";
import type { FaultCode, Verdict } from "../model/verdict.js";
import { weighed } from "./dossier.js";
import { isFull, METHODS } from "./name-sets.js";
import { evaluates } from "./outcome.js";
import { assess } from "./verdict.js";

// What each profile requires, as far as one session's traffic can tell. A requirement is met only on evidence, and
// the absence of a message counts against it only where the record is whole enough for the absence to mean something.

export type Judgement = "met" | "not_met" | "not_observable" | "not_applicable";

export class Seen {
  readonly traffic: Partial<Conformance>;
  readonly evidence: Evidence;
  readonly verdict: Verdict;
  readonly methods: string[] | undefined;
  readonly #faults: Set<FaultCode>;

  constructor(readonly session: Session) {
    const { verdict, faults } = assess(session);
    this.traffic = session.conformance ?? {};
    this.evidence = weighed(session.dossier);
    this.verdict = verdict;
    this.methods = this.traffic.methods && METHODS.unpack(this.traffic.methods);
    this.#faults = new Set(faults.map(({ code }) => code));
  }

  has(sign: Sign): boolean {
    return ((this.traffic.signs ?? 0) & SIGN[sign]) !== 0;
  }

  hasFault(...codes: FaultCode[]): boolean {
    return codes.some((code) => this.#faults.has(code));
  }

  hasFinding(rule: string): boolean {
    return this.session.findings.some(({ finding, retracted }) => finding.rule === rule && !retracted);
  }

  implements(method: string): boolean {
    return this.methods !== undefined && evaluates({ methodsEvaluated: this.methods }, method);
  }

  /** As far as can be told, every request from the session's start on was recorded, answered and counted. */
  get isUnbroken(): boolean {
    const { failed_open, failed_closed } = this.session.outcomes;
    if (failed_open || failed_closed || this.verdict === "broken") return false;
    if (this.hasFault("start_missing", "source_gap", "answer_missing", "exchange_missing")) return false;
    if (this.evidence.validSignatures > 0 && this.hasFault("signature_unchecked")) return false;
    return this.has("handshake") || this.has("session_start");
  }
}

const judged = (fails: unknown, holds: unknown, otherwise: Judgement = "not_observable"): Judgement =>
  fails ? "not_met" : holds ? "met" : otherwise;

/** For what must hold of every message of some kind: with no such message in a whole record, nothing is owed. */
const ofEvery = (seen: Seen, fails: Sign, holds: Sign): Judgement =>
  judged(seen.has(fails), seen.has(holds), seen.isUnbroken ? "not_applicable" : "not_observable");

function declares(seen: Seen, holds: boolean): Judgement {
  const { methods } = seen.traffic;
  return judged(methods && !holds && !isFull(methods), holds);
}

const CORE_HOOKS = [SESSION_START, TOOL_CALL_REQUEST, TOOL_CALL_RESULT, "steps/agentResponse", SESSION_END];
const TRIGGERS = ["steps/userMessage", "steps/agentTrigger"];

export const REQUIRED_HOOKS = [...CORE_HOOKS, ...TRIGGERS];

function sendsCoreHooks(seen: Seen): Judgement {
  if (!seen.has("session_end")) return "not_observable";
  const worked = seen.has("call_allowed");
  const lacking = [
    ...(seen.has("session_start") ? [] : [SESSION_START]),
    ...(worked && !seen.has("trigger") ? TRIGGERS : []),
    ...(worked && seen.has("completed") && !seen.has("call_result") ? [TOOL_CALL_RESULT] : []),
  ];
  // An agent need not send what its Guardian said it does not evaluate.
  const isOwed = lacking.some((method) => evaluates(seen.session.terms ?? {}, method));
  return judged(isOwed && seen.isUnbroken, lacking.length === 0);
}

function snapshotsFirst(seen: Seen): Judgement {
  const { snapshotAt, contentAt } = seen.traffic;
  if (snapshotAt !== undefined && snapshotAt <= (contentAt ?? snapshotAt)) return "met";
  // A stale timestamp says nothing of the order.
  if (!seen.isUnbroken || (snapshotAt !== undefined && seen.hasFinding("clock_skew"))) return "not_observable";
  return contentAt === undefined ? "not_applicable" : "not_met";
}

function hashesEveryRequest(seen: Seen): Judgement {
  // The recipe puts request_hash into each entry, so heads that it reaches prove it without the entries.
  const shown = seen.has("entry_hashed") || seen.evidence.chain.recipeProven;
  const whole = seen.verdict !== "broken" && !seen.hasFault("entries_unavailable", "chain_unsettled", "too_scattered");
  return judged(seen.has("entry_unhashed"), shown && whole);
}

export interface Requirement {
  name: string;
  says: string;
  judge(seen: Seen): Judgement;
}

const requirement = (name: string, says: string, judge: Requirement["judge"] = () => "not_observable") => ({
  name,
  says,
  judge,
});

const SNAPSHOT = requirement("snapshot", "An AgBOM snapshot comes before any content", snapshotsFirst);

export const MANDATORY_PROFILE = "acs-core";

export const REQUIREMENTS = new Map<string, Requirement[]>([
  [
    MANDATORY_PROFILE,
    [
      requirement("handshake", "The session has a handshake", (seen) =>
        judged(seen.session.unguarded && !seen.has("handshake"), seen.has("handshake")),
      ),
      requirement("hooks_declared", "The ClientHello lists the required hooks", (seen) => {
        const isListed = (method: string) => seen.implements(method);
        return declares(seen, CORE_HOOKS.every(isListed) && TRIGGERS.some(isListed));
      }),
      requirement("hooks_sent", "A session sends its start, trigger, tool results and end", sendsCoreHooks),
      requirement("schema", "Messages follow the ACS schemas", (seen) =>
        judged(seen.has("deviation"), seen.session.conformance),
      ),
      requirement("signatures", "Every request and decision is validly signed", (seen) =>
        judged(
          seen.evidence.exchanges > 0 && seen.hasFault("unsigned", "signature_missing", "signature_invalid"),
          seen.evidence.validSignatures > 0 && !seen.hasFault("signature_unchecked"),
        ),
      ),
      requirement("chain_head", "Decisions on content publish the chain's head", (seen) =>
        ofEvery(seen, "headless", "head"),
      ),
      requirement("replay_protection", "The Guardian refuses replays", (seen) =>
        judged(seen.hasFinding("replay"), false),
      ),
      requirement("decisions_honoured", "The agent honours decisions", ({ session }) =>
        judged(session.outcomes.violated, false),
      ),
    ],
  ],
  ["acs-trace", [requirement("trace_events", "Every step and decision is emitted as OpenTelemetry or OCSF")]],
  ["acs-inspect", [SNAPSHOT, requirement("serialisation", "The Guardian serialises the AgBOM on request")]],
  [
    "acs-inspect-dynamic",
    [
      SNAPSHOT,
      requirement("changes_declared", "The ClientHello lists agbom/changed", (seen) =>
        declares(seen, seen.implements(AGBOM_CHANGED)),
      ),
      requirement("changes_sent", "Every change of a component is reported"),
    ],
  ],
  [
    "acs-provenance",
    [
      requirement("producer", "The ClientHello declares a deterministic producer", (seen) =>
        judged(!seen.has("producer_deterministic"), true),
      ),
      requirement("provenance", "Every data field has provenance", (seen) =>
        ofEvery(seen, "provenance_lacking", "provenance"),
      ),
      requirement("component_provenance", "Every AgBOM component has provenance", (seen) =>
        ofEvery(seen, "registration_lacking", "registered"),
      ),
    ],
  ],
  [
    "acs-crypto",
    [
      requirement("ml_dsa_65", "The ServerHello offers ML-DSA-65", (seen) =>
        judged(seen.has("ml_dsa_not_offered"), seen.has("ml_dsa_offered")),
      ),
      requirement("public_key", "Decisions are validly signed with a public key", (seen) =>
        judged(seen.has("shared_key_decision"), seen.has("public_key_decision") && !seen.has("public_key_unchecked")),
      ),
    ],
  ],
  ["acs-audit", [requirement("request_hash", "Every chain entry has request_hash", hashesEveryRequest)]],
]);
