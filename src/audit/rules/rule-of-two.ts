import { TOOL_CALL_RESULT } from "../../acs/protocol.js";
import type { StepRow } from "../../model/pair.js";
import { matchesAny } from "../../model/patterns.js";
import type { Counts, Rule } from "./rule.js";
import { isTrusted, provisional, sightingOf, worded } from "./step-rule.js";

const NAME = "rule_of_two";
const UNTRUSTED = "_untrusted";
const SENSITIVE = "_sensitive";

const wentAhead = ({ ran, outcome, decision, approval }: StepRow) =>
  ran === "yes" ||
  (ran === "unknown" &&
    (outcome === "failed_open" ||
      outcome === "ungoverned" ||
      (outcome === "decided" && (decision === "allow" || decision === "modify" || approval === "granted"))));

/** A call that was held for a human and ran against their answer, or with none, was not approved. */
const humanApproved = ({ approver, outcome }: StepRow) => approver === "human" && outcome === "decided";

export const ruleOfTwo: Rule = {
  name: NAME,
  severity: "high",
  title: "A session took untrusted input, read sensitive data and acted outward",
  advice: "Check what the outward calls sent, and have the policy ask a human once a session has the other two.",

  observe({ exchange: { request }, attempt, isNew }, { rules: { rule_of_two: terms } }) {
    if (!terms || !isNew) return;
    const { provenance, details, tool } = request.summary;
    const capability = details["acs.capability"];
    const uses = (capabilities: string[], tools: string[]) =>
      request.method !== TOOL_CALL_RESULT &&
      ((typeof capability === "string" && matchesAny(capabilities, capability)) || (tool && matchesAny(tools, tool)));
    const legs = {
      untrusted: provenance?.some(({ origin }) => origin && matchesAny(terms.untrusted_origins, origin)) || undefined,
      sensitive: uses(terms.sensitive_capabilities, terms.sensitive_tools) || undefined,
      outward: uses(terms.outward_capabilities, terms.outward_tools) || undefined,
    };
    if (legs.untrusted ?? legs.sensitive ?? legs.outward) attempt.traits = { ...attempt.traits, ...legs };
  },

  count({ attempts, rows, claims }) {
    // The call that is submitted again stands for the one that was held.
    if (claims?.submitted && !claims.result) return undefined;
    let counts: Counts | undefined;
    for (const [index, attempt] of attempts.entries()) {
      const { untrusted, sensitive, outward } = attempt.traits ?? {};
      const row = rows[index];
      if (!(untrusted ?? sensitive ?? outward) || !row || !isTrusted(attempt) || !wentAhead(row)) continue;
      counts ??= {};
      if (untrusted) counts[UNTRUSTED] = 1;
      if (sensitive) counts[SENSITIVE] = 1;
      if (outward && !humanApproved(row)) counts[NAME] = 1;
    }
    return counts;
  },

  review(session) {
    if (!session.tallies?.[UNTRUSTED] || !session.tallies[SENSITIVE]) return undefined;
    const describe = (count: number) =>
      worded(
        count,
        "An outward call had no human approval, in a session with untrusted input and sensitive data.",
        "outward calls had no human approval, in a session with untrusted input and sensitive data.",
      );
    // The call's result, or the host, may yet say that it was blocked.
    return provisional(session, NAME, sightingOf(session, NAME, describe));
  },
};
