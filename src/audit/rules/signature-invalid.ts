import { FAULTS } from "../../model/verdict.js";
import { weighed } from "../dossier.js";
import { breakOf } from "./integrity.js";
import type { Rule } from "./rule.js";
import { sightingOf, worded } from "./step-rule.js";

const NAME = "signature_invalid";

export const signatureInvalid: Rule = {
  name: NAME,
  severity: "high",
  title: "A signature does not hold",
  advice: "Check that acs-trail and the agent have the Guardian's key. If they do, the message was changed on its way.",

  count: ({ claims }) =>
    claims?.failures?.some((one) => one.class === "signature_invalid") ? { [NAME]: 1 } : undefined,

  review(session) {
    const { signature_invalid, signature_missing, answer_unsigned, binding_mismatch, duplicate_key } = weighed(
      session.dossier,
    ).remarks;
    const suspect = signature_invalid ?? signature_missing ?? answer_unsigned ?? binding_mismatch ?? duplicate_key;
    const seen =
      (suspect && breakOf(session, ({ code }) => FAULTS[code].check === "signatures")) ??
      sightingOf(session, NAME, (count) =>
        worded(
          count,
          "An answer from the Guardian failed the agent's verification.",
          "answers from the Guardian failed the agent's verification.",
        ),
      );
    return seen && [seen];
  },
};
