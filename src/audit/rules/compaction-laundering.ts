import { SHORT_MARK_LENGTH } from "../../model/mark.js";
import type { Attempt } from "../../model/pair.js";
import type { Compaction } from "../../model/session.js";
import type { Workbench } from "../workbench.js";
import { isTrusted, stepRule, worded } from "./step-rule.js";

/** Compactions that wait for steps which have not come, and those steps in all. */
const MAX_PENDING = 32;
const MAX_AWAITED = 1024;

const MARK = new RegExp(`.{${SHORT_MARK_LENGTH}}`, "g");

function drops(lineage: string, steps: Attempt[]): boolean {
  const kept = new Set(lineage.match(MARK));
  return steps.some((step) => isTrusted(step) && step.traits?.provenance?.match(MARK)?.some((id) => !kept.has(id)));
}

function flag(attempt: Attempt | undefined): void {
  if (attempt) attempt.traits = { ...attempt.traits, dropsLineage: true };
}

/** A step has come after the compaction that replaces it. */
function checkLate(bench: Workbench, pending: Compaction[], key: string, step: Attempt): void {
  for (const compaction of pending.filter(({ awaited }) => awaited.includes(key))) {
    compaction.awaited = compaction.awaited.filter((other) => other !== key);
    if (!drops(compaction.lineage, [step])) continue;
    const pair = bench.pair(compaction.pair);
    flag(pair.attempts.find(({ requestMark }) => requestMark === compaction.mark));
    bench.rejudge(pair);
    compaction.awaited = [];
  }
  keep(bench, pending);
}

function keep({ session }: Workbench, pending: Compaction[]): void {
  const open = pending.filter(({ awaited }) => awaited.length > 0).slice(-MAX_PENDING);
  while (open.reduce((sum, { awaited }) => sum + awaited.length, 0) > MAX_AWAITED) open.shift();
  session.compactions = open.length > 0 ? open : undefined;
}

export const compactionLaundering = stepRule({
  name: "compaction_laundering",
  severity: "high",
  title: "A summary drops the lineage of what it compacted",
  advice:
    "Look at where the compacted steps' data came from. Later steps that cite the summary may hide untrusted input.",
  describe: (count) =>
    worded(
      count,
      "A summary leaves out provenance of the steps that it replaces.",
      "summaries leave out provenance of the steps that they replace.",
    ),
  applies: ({ attempts }) => attempts.some((one) => one.traits?.dropsLineage && isTrusted(one)),

  needs({ request: { traits } }, needs) {
    for (const key of traits.compaction?.steps ?? []) needs.pairs.add(key);
  },

  observe({ exchange: { request }, pair, attempt, isNew }, bench) {
    if (!isNew || !isTrusted(attempt)) return;
    if (bench.session.compactions) checkLate(bench, bench.session.compactions, pair.key, attempt);
    if (!request.traits.compaction) return;
    const { steps, lineage } = request.traits.compaction;
    const attemptsOf = (key: string) => bench.book.pairs.get(key)?.attempts ?? [];
    if (drops(lineage, steps.flatMap(attemptsOf))) return flag(attempt);
    const awaited = steps.filter((key) => !attemptsOf(key).some(isTrusted));
    keep(bench, [...(bench.session.compactions ?? []), { pair: pair.key, mark: request.mark, lineage, awaited }]);
  },
});
