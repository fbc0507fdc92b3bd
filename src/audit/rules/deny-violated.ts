import { stepRule } from "./step-rule.js";

export const denyViolated = stepRule({
  name: "deny_violated",
  severity: "critical",
  title: "A denied call ran",
  advice: "Find out what the call did, and why the agent's host did not apply the decision.",
  describe: (count) => `A result, or the host, shows that a call ran although it was denied: ${count} in all.`,
  applies: ({ rows }) => rows.some(({ outcome }) => outcome === "violated"),
});
