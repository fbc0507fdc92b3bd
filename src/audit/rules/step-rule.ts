import type { Pair } from "../../model/pair.js";
import type { Rule } from "./rule.js";

type StepRule = Omit<Rule, "review"> & {
  count(pair: Pair): number;
  describe(count: number): string;
};

/** A rule about single steps. All that it counts in a session make one finding, so it cannot flood a SIEM. */
export const stepRule = ({ describe, ...rule }: StepRule): Rule => ({
  ...rule,
  review(session) {
    const tally = session.tallies?.[rule.name];
    if (!tally) return [];
    const { requestId, time = session.touchedAt } = tally.samples[0] ?? {};
    return [{ episode: "session", description: describe(tally.count), requestId, count: tally.count, time }];
  },
});
