import { isStep } from "../../acs/protocol.js";
import { evaluates } from "../outcome.js";
import { standingRule } from "./step-rule.js";

export const unevaluatedMethod = standingRule({
  name: "unevaluated_method",
  severity: "low",
  title: "A hook is outside the methods that the Guardian evaluates",
  advice: "See which in acs-trail report, and add it to the Guardian's methods_evaluated if it should be governed.",
  describe: (where) => `Steps from ${where} used a hook outside methods_evaluated, which counts as allowed.`,

  shownBy: ({ rows, claims }, { terms }) =>
    rows.find(
      ({ outcome, method }) =>
        outcome !== "rejected" &&
        (claims?.ungoverned === "unevaluated" || (terms && method && isStep(method) && !evaluates(terms, method))),
    ),
});
