import { DECISIONS } from "../../acs/protocol.js";
import { groupSteps, listSteps } from "../../app/query/steps.js";
import { type Step, type StepGroup, stepGroup, stepGroupsQuery, stepsQuery } from "../../model/answers/steps.js";
import { inputOf, limitsOf, type QueryCall } from "../query/call.js";
import { printListing } from "../query/listing.js";
import { STEP_COLUMNS, STEP_FIELDS, stepName } from "../query/step-text.js";
import { withStore } from "../query/store.js";
import { type Column, clock, keyColumn, percent, table } from "../query/table.js";

const COLUMNS: Column<Step>[] = [
  { title: "TIME (UTC)", cell: (step) => clock(step.at) },
  { title: "SESSION", cell: (step) => step.session_id, whole: true },
  { title: "AGENT", cell: (step) => step.agent_id },
  { title: "HOST", cell: (step) => step.host, optional: true },
  { title: "STEP", cell: stepName },
  ...STEP_COLUMNS,
];

const GROUP_COLUMNS: Column<StepGroup>[] = [
  { title: "STEPS", cell: (group) => group.steps },
  { title: "SHARE", cell: (group) => percent(group.share), right: true },
  ...[...DECISIONS, "failures" as const, "violated" as const].map((name) => ({
    title: name.toUpperCase(),
    cell: (group: StepGroup) => group[name],
  })),
];

const NONE = "No steps match.";

export const steps = (call: QueryCall<{ by?: string }>): Promise<number> =>
  call.options.by ? groups(call) : rows(call);

function rows(call: QueryCall): Promise<number> {
  const input = inputOf(stepsQuery, call);
  return withStore(call, (database) =>
    printListing(
      {
        page: (paging) => listSteps(database, { ...input, ...paging }, limitsOf(call)),
        usual: 100,
        fields: STEP_FIELDS,
        lines: (items) => table(COLUMNS, items),
        none: NONE,
      },
      call.options,
    ),
  );
}

function groups(call: QueryCall): Promise<number> {
  const input = inputOf(stepGroupsQuery, call);
  return withStore(call, (database) =>
    printListing(
      {
        page: (paging) => groupSteps(database, { ...input, ...paging }, limitsOf(call)),
        usual: 200,
        fields: Object.keys(stepGroup.shape),
        lines: (items) => table([keyColumn(input.by), ...GROUP_COLUMNS], items),
        none: NONE,
      },
      call.options,
    ),
  );
}
