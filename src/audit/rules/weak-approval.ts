import { isTrusted, stepRule, worded } from "./step-rule.js";

export const weakApproval = stepRule({
  name: "weak_approval",
  severity: "medium",
  title: "An approval that needs no approver",
  advice:
    "Set timeout_disposition to deny in the policy that asked, and have every intent extension name its approver.",
  describe: (count) =>
    worded(
      count,
      "A step is allowed on timeout, or extends an intent with no approver.",
      "steps are allowed on timeout, or extend an intent with no approver.",
    ),
  applies: ({ attempts }) =>
    attempts.some((one) => (one.traits?.allowsOnTimeout ?? one.traits?.extendsUnapproved) && isTrusted(one)),
});
