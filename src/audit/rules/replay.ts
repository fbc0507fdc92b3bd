import { stepRule } from "./step-rule.js";

export const replay = stepRule({
  name: "replay",
  severity: "high",
  title: "A repeated request got a decision",
  advice: "Check whether the step ran more than once, and why the Guardian did not refuse the repeat with -32005.",
  describe: (count) => `A request id that had been decided was decided again: ${count} in all.`,

  count({ attempts, claims }) {
    if (attempts.length < 2 && !claims?.repeats) return 0;
    const decided = attempts.filter(({ decision, signature }) => decision && signature !== "invalid").length;
    return decided === 0 ? 0 : decided - 1 + (claims?.repeats ?? 0);
  },
});
