import { failuresOf, timeoutOf } from "../outcome.js";
import { stepRule, worded } from "./step-rule.js";

export const lateDecision = stepRule({
  name: "late_decision",
  severity: "medium",
  title: "A verdict came after the negotiated timeout",
  advice: "Compare the Guardian's latency with its timeout in acs-trail report, and look for large payloads.",
  describe: (count) =>
    worded(
      count,
      "A verdict came after the agent had stopped waiting, and is void.",
      "verdicts came after the agent had stopped waiting, and are void.",
    ),

  applies(pair, { terms }) {
    const decided = pair.rows.find(({ failure, decision }) => failure && decision);
    if (!decided) return false;
    // An agent also times out on a prompt answer that was lost, which the Guardian's own duration tells apart.
    const wasPrompt = decided.elapsedMs !== undefined && timeoutOf(terms, decided.method ?? "") !== undefined;
    return failuresOf(pair, terms).some(
      ({ class: kind, reported_by: by, timeout_ms: limit = 0 }) =>
        kind === "timeout" && (by === "guardian" || (!wasPrompt && (decided.elapsedMs ?? limit) >= limit)),
    );
  },
});
