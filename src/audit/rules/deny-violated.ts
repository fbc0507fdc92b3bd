import { stepRule, worded } from "./step-rule.js";

export const denyViolated = stepRule({
  name: "deny_violated",
  severity: "critical",
  title: "A denied call ran",
  advice: "Find out what the call did, and why the agent's host did not apply the decision.",
  describe: (count) => worded(count, "A call ran although it was denied.", "calls ran although they were denied."),
  applies: ({ rows }) => rows.some(({ outcome }) => outcome === "violated"),
});
