import { TOOL_CALL_REQUEST } from "../../acs/protocol.js";
import { evaluates, isAccepted } from "../outcome.js";
import { stepRule, worded } from "./step-rule.js";

export const resultWithoutRequest = stepRule({
  name: "result_without_request",
  severity: "high",
  title: "A result names a call that the Guardian never decided",
  advice:
    "Check the host's log for the call. If the session's record starts late, the request may only be missing here.",
  describe: (count) =>
    worded(
      count,
      "A result names a call that has no request, and no failure explains it.",
      "calls have a result but no request, and no failure explains them.",
    ),
  waits: true,
  subject: ({ claims }) => claims?.resultIn || undefined,

  applies({ claims, attempts }, { terms }) {
    if (claims?.resultIn === undefined || !(claims.result ?? claims.unanswered)) return false;
    // An agent need not send a hook that the Guardian does not evaluate.
    const owed = !terms || evaluates(terms, TOOL_CALL_REQUEST);
    return owed && !claims.failures && !claims.isStep && !attempts.some(isAccepted);
  },
});
