import { isTrusted, stepRule } from "./step-rule.js";

export const weakApproval = stepRule({
  name: "weak_approval",
  severity: "medium",
  title: "An approval that needs no approver",
  advice:
    "Set timeout_disposition to deny in the policy that asked, and have every intent extension name its approver.",
  describe: (count) => `An ask allows on timeout, or an intent is extended with no approver: ${count} in all.`,
  applies: ({ attempts }) =>
    attempts.some((one) => (one.traits?.allowsOnTimeout ?? one.traits?.extendsUnapproved) && isTrusted(one)),
});
