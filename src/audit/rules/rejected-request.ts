import { stepRule, worded } from "./step-rule.js";

export const rejectedRequest = stepRule({
  name: "rejected_request",
  severity: "medium",
  title: "The Guardian refused a request before trusting it",
  advice:
    "Find the sender in the Guardian's log. The ids are its claims, and say nothing against the session that they name.",
  describe: (count) =>
    worded(
      count,
      "A request was refused as malformed, badly signed, replayed or stale.",
      "requests were refused as malformed, badly signed, replayed or stale.",
    ),
  applies: ({ rows }) => rows.filter(({ outcome }) => outcome === "rejected").length,
});
