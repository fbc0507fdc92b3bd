import { isTrusted, stepRule } from "./step-rule.js";

export const invalidModification = stepRule({
  name: "invalid_modification",
  severity: "medium",
  title: "A modification cannot be applied",
  advice: "Mend the policy that wrote it. The agent must deny such a step, so check that it did not run.",
  describe: (count) => `A modify mixes its two forms, has neither, or redacts what it overrides: ${count} in all.`,
  applies: ({ attempts }) => attempts.some((one) => one.traits?.invalidModification && isTrusted(one)),
});
