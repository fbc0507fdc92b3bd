import { SUBAGENT_START, SUBAGENT_STOP } from "../../acs/protocol.js";
import { type Step, step as stepSchema } from "../../model/answers/steps.js";
import type { Column } from "./table.js";

export const STEP_FIELDS = Object.keys(stepSchema.shape);

/** "toolCallRequest shell". */
export const stepName = ({ method, tool }: Pick<Step, "method" | "tool">): string =>
  [method?.replace(/^steps\//, "") ?? "unknown step", tool].filter(Boolean).join(" ");

export const isOfSubagent = ({ method }: Step): boolean => method === SUBAGENT_START || method === SUBAGENT_STOP;

/** "least-privilege 2027.01, rule outside_intent". */
export function policyOf({ policy_id: id, policy_version: version, rule_id: rule }: Step): string {
  const policy = [id, version].filter(Boolean).join(" ");
  return [policy, rule && `rule ${rule}`].filter(Boolean).join(", ");
}

export const failureOf = ({ failure }: Step): string | undefined =>
  failure
    ? `${failure.class} (${failure.posture}), reported by the ${failure.reported_by.replace("_", " ")}`
    : undefined;

function notesOf(step: Step): string {
  const { approval, error_code: code, attempt, findings } = step;
  return [
    ...findings.map(({ rule, severity }) => `${rule} [${severity}]`),
    failureOf(step),
    code !== null && `error ${code}`,
    approval && `approval ${approval}`,
    attempt > 0 && "request id used again",
    isOfSubagent(step) && step.ref && `session ${step.ref}`,
    policyOf(step),
  ]
    .filter(Boolean)
    .join("; ");
}

/** The columns that follow a step's time and name. */
export const STEP_COLUMNS: Column<Step>[] = [
  { title: "VERDICT", cell: (step) => step.decision },
  { title: "OUTCOME", cell: (step) => step.outcome },
  { title: "RAN", cell: ({ ran }) => (ran === "unknown" ? null : ran) },
  { title: "REQUEST", cell: (step) => step.request_id, whole: true },
  { title: "NOTES", cell: notesOf, whole: true, optional: true },
];
