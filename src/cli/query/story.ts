import type { Step } from "../../model/answers/steps.js";
import { failureOf, isOfSubagent, policyOf, stepName } from "./step-text.js";

/** A step, with how it follows from the one that it refers to. */
export interface Told {
  step: Step;
  depth: number;
  role: "request" | "approval" | "result";
}

/** Puts each approval and result right under its call, so that one action reads as a whole. */
export function byAction(steps: Step[]): Told[] {
  const calls = new Map<string | null, Step>();
  for (const step of steps.toReversed()) if (step.type === "step") calls.set(step.request_id, step);
  const callOf = (step: Step) =>
    step.type === "step" && step.ref !== null && !isOfSubagent(step) ? calls.get(step.ref) : undefined;
  const followers = new Map<Step | undefined, Step[]>();
  for (const step of steps) {
    const known = followers.get(callOf(step));
    if (known) known.push(step);
    else followers.set(callOf(step), [step]);
  }

  const told = new Map<Step, Told>();
  // Steps that refer to one another in a ring have no call to go under, and come last.
  for (const first of [...(followers.get(undefined) ?? []), ...steps]) {
    const pending: Told[] = [{ step: first, depth: 0, role: "request" }];
    for (let next = pending.pop(); next; next = pending.pop()) {
      if (told.has(next.step)) continue;
      told.set(next.step, next);
      for (const step of followers.get(next.step)?.toReversed() ?? [])
        pending.push({ step, depth: next.depth + 1, role: step.method === next.step.method ? "approval" : "result" });
    }
  }
  return [...told.values()];
}

const OUTCOMES: Record<Step["outcome"], string> = {
  rejected: "the Guardian refused the request before trusting it",
  failed_open: "the decision failed, which voids any verdict, and nothing held the step back",
  failed_closed: "the decision failed, which voids any verdict, and the step was blocked",
  violated: "it was refused, and yet it ran",
  ungoverned: "no verdict was binding on it",
  unresolved: "no end is recorded",
  decided: "there is a verdict, and nothing against it",
};

const HEADINGS = { request: "Request", approval: "Submitted", result: "Result" };
const RAN = { yes: "It ran.", no: "It did not run.", unknown: "No record says whether it ran." };

/** One action in full: request, verdict, approval, what was finally submitted, failure and result. */
export function storyLines(steps: Step[]): string[] {
  return byAction(steps).flatMap(({ step, role }, index, all) => {
    const { decision, approver, approval, failure, error_code: code, reason_codes: reasons } = step;
    const verdict = [decision, policyOf(step), reasons.length > 0 && `reasons: ${reasons.join(", ")}`];
    const isDoubted = step.outcome === "decided" && step.findings.length > 0;
    const outcome = `${step.outcome}: ${isDoubted ? "there is a verdict, but see the findings" : OUTCOMES[step.outcome]}.`;
    // Whether it ran is told of the request that was submitted last.
    const isFinal = role !== "result" && (step.ran !== "unknown" || all[index + 1]?.role !== "approval");
    const facts = {
      Verdict: verdict.filter(Boolean).join("; ") || (code === null ? "none" : `none: error ${code}`),
      Approval: (approval || approver) && [approval, approver && `approver: ${approver}`].filter(Boolean).join("; "),
      Failure: failure && [failureOf(step), failure.detail].filter(Boolean).join(": "),
      Outcome: isFinal ? `${outcome} ${RAN[step.ran]}` : outcome,
      Findings: step.findings.map(({ rule, severity }) => `${rule} [${severity}]`).join(", "),
    };
    const size = step.payload_bytes === null ? "" : `, ${step.payload_bytes} bytes`;
    return [
      ...(index > 0 ? [""] : []),
      `${HEADINGS[role].padEnd(12)}${stepName(step)} at ${step.at}`,
      `  ${"Id".padEnd(10)}${step.request_id ?? "none"} (record ${step.record}${size})`,
      ...Object.entries(facts).flatMap(([name, fact]) => (fact ? `  ${name.padEnd(10)}${fact}` : [])),
    ];
  });
}
