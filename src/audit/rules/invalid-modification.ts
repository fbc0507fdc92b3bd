import { denyViolated } from "./deny-violated.js";
import type { Counts, Rule } from "./rule.js";
import { isTrusted, sightingOf, withWorst, worded } from "./step-rule.js";

const NAME = "invalid_modification";
const RAN = "invalid_modification:ran";

export const invalidModification: Rule = {
  name: NAME,
  severity: "medium",
  title: "A modification cannot be applied",
  advice: "Mend the policy that wrote it. The agent must deny such a step, so check that it did not run.",

  count({ attempts, rows }): Counts | undefined {
    const index = attempts.findIndex((one) => one.traits?.invalidModification && isTrusted(one));
    if (index < 0) return undefined;
    const { outcome, ran } = rows[index] ?? {};
    return outcome === "decided" && ran === "yes" ? { [NAME]: 1, [RAN]: 1 } : { [NAME]: 1 };
  },

  review(session) {
    const describe = (count: number) =>
      worded(
        count,
        "A modification mixes its two forms, has neither, or redacts what it overrides.",
        "modifications mix their two forms, have neither, or redact what they override.",
      );
    const ran = sightingOf(session, RAN, () => "The agent must deny such a step, yet it ran");
    return withWorst(sightingOf(session, NAME, describe), ran, denyViolated);
  },
};
