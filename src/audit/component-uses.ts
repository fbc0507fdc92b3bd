import { type Decision, TOOL_CALL_RESULT } from "../acs/protocol.js";
import { callMemos } from "../map/component-uses.js";
import { STANDING, type UseValue } from "../model/component-use.js";
import type { Exchange, Fact, Report } from "../model/fact.js";
import type { Entry } from "./evidence.js";
import { isRefusal } from "./outcome.js";
import type { Workbench } from "./workbench.js";

const STANDING_OF: Record<Decision, number> = {
  allow: STANDING.allowed,
  modify: STANDING.allowed,
  deny: STANDING.denied,
  ask: STANDING.held,
  defer: STANDING.held,
};
const NONE: string[] = [];

/** The memos that a fact can change. */
export function usesIn(fact: Fact): string[] {
  if (fact.kind === "exchange") return fact.request.uses ?? NONE;
  // A host's log or a trace can be all that tells of a call, as it is when the Guardian was out of reach.
  const { step, failure, ungoverned, method } = fact;
  const tool = fact.tool ?? step?.request.tool;
  if (tool === undefined || method === TOOL_CALL_RESULT || !(step || failure || ungoverned)) return NONE;
  return callMemos(tool, step?.request.details["acs.tool.version"], step?.request.details["acs.tool.provider"]);
}

export function noteUses(bench: Workbench, { request, answer }: Exchange, relation: Entry["relation"]): void {
  if (!request.uses || relation === "copy" || request.signature.status === "invalid") return;
  const signed = request.signature.status === "valid";
  const decision = answer?.signature.status === "invalid" ? undefined : answer?.summary.decision?.decision;
  const settled = answer && !isRefusal(answer.summary.errorCode);
  const standing = settled ? standingOf(decision) | (signed ? STANDING.signed : 0) : 0;
  const opened = relation === "answers" ? -1 : answer ? 0 : 1;
  change(bench, request.uses, [standing, opened, signed ? opened : 0]);
}

export function noteReportedUses(bench: Workbench, report: Report): void {
  const answer = report.step?.answer;
  if (!isRefusal(answer?.errorCode)) change(bench, usesIn(report), [standingOf(answer?.decision?.decision), 0, 0]);
}

const standingOf = (decision: Decision | undefined) => (decision ? STANDING_OF[decision] : STANDING.undecided);

/** A tool that is called again changes nothing, and so writes nothing. */
function change(bench: Workbench, memos: string[], [standing, opened, openedAndSigned]: UseValue): void {
  for (const memo of memos) {
    const known = bench.book.memos.get(memo) ?? "0,0,0";
    const [stood = 0, open = 0, openAndSigned = 0] = known.split(",").map(Number);
    const value = `${stood | standing},${open + opened},${openAndSigned + openedAndSigned}`;
    if (value !== known) bench.remember(memo, value);
  }
}
