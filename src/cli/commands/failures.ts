import { getFailureTotals, groupFailures, listFailures } from "../../app/query/failures.js";
import { listIncidents } from "../../app/query/incidents.js";
import type { Database } from "../../ledger/database.js";
import {
  type FailureGroup,
  type FailureItem,
  type FailureTotals,
  failure,
  failureFilters,
  failureGroup,
  failureGroupsQuery,
  failuresQuery,
  type Incident,
  incident,
  incidentsQuery,
} from "../../model/answers/failures.js";
import { counted, grouped } from "../output.js";
import { inputOf, limitsOf, type QueryCall } from "../query/call.js";
import { incidentLines } from "../query/incident-text.js";
import { type Listing, printListing, printNotes } from "../query/listing.js";
import { stepName } from "../query/step-text.js";
import { withStore } from "../query/store.js";
import { type Column, clock, keyColumn, percent, table } from "../query/table.js";

const COLUMNS: Column<FailureItem>[] = [
  { title: "TIME (UTC)", cell: (row) => clock(row.at) },
  { title: "CLASS", cell: (row) => row.class },
  { title: "OUTCOME", cell: (row) => row.outcome },
  { title: "RAN", cell: (row) => row.ran },
  { title: "VOIDS", cell: (row) => row.decision },
  { title: "STEP", cell: stepName },
  { title: "AGENT", cell: (row) => row.agent_id },
  { title: "SESSION", cell: (row) => row.session_id, whole: true },
  { title: "REQUEST", cell: (row) => row.request_id, whole: true },
];

const GROUP_COLUMNS: Column<FailureGroup>[] = [
  { title: "FAILURES", cell: (group) => group.failures },
  { title: "OPEN", cell: (group) => group.failed_open },
  { title: "CLOSED", cell: (group) => group.failed_closed },
  { title: "STEPS", cell: (group) => group.steps },
  { title: "RATE", cell: (group) => percent(group.rate), right: true },
  { title: "BYPASS RATE", cell: (group) => percent(group.bypass_rate), right: true },
];

const none = "No recorded failures match.";

type Lister<Item> = (database: Database) => Listing<Item>;

function rows(call: QueryCall): Lister<FailureItem> {
  const input = inputOf(failuresQuery, call);
  return (database) => ({
    page: (paging) => listFailures(database, { ...input, ...paging }, limitsOf(call)),
    usual: 100,
    fields: Object.keys(failure.shape),
    lines: (items) => table(COLUMNS, items),
    none,
  });
}

function groups(call: QueryCall, onTotals: (totals: FailureTotals) => void): Lister<FailureGroup> {
  const input = inputOf(failureGroupsQuery, call);
  return (database) => ({
    async page(paging) {
      const page = await groupFailures(database, { ...input, ...paging }, limitsOf(call));
      onTotals(page);
      return page;
    },
    usual: 200,
    fields: Object.keys(failureGroup.shape),
    lines: (items) => table([keyColumn(input.by), ...GROUP_COLUMNS], items),
    none,
  });
}

function incidents(call: QueryCall): Lister<Incident> {
  const input = inputOf(incidentsQuery, call);
  return (database) => ({
    page: (paging) => listIncidents(database, { ...input, ...paging }, limitsOf(call)),
    usual: 20,
    fields: Object.keys(incident.shape),
    lines: (items) => items.flatMap((item) => ["", ...incidentLines(item)]).slice(1),
    none,
  });
}

function notesOf({ total, coverage }: FailureTotals): string[] {
  const { failures, steps, rate, failed_open: open } = total;
  const { sessions, unmeasurable, reported_failures: reported } = coverage;
  const share = rate === null ? "" : ` (${percent(rate)})`;
  const notes = [
    `At least ${counted(failures, "failure")} in ${counted(steps, "step")}${share}; ${grouped(open)} failed open. A failure that neither party recorded is not counted.`,
  ];
  if (unmeasurable < sessions)
    notes.push(
      `${counted(sessions - unmeasurable, "session")} reported totals, of ${counted(reported, "failure")} in all.`,
    );
  if (unmeasurable > 0)
    notes.push(`${counted(unmeasurable, "session")} reported no totals: unmeasurable, which is not zero.`);
  return notes;
}

export function failures(call: QueryCall<{ by?: string; incidents?: boolean }>): Promise<number> {
  const { options } = call;
  const filters = inputOf(failureFilters, call);
  let totals: FailureTotals | undefined;
  const keep = (given: FailureTotals) => {
    totals = given;
  };
  const lister: Lister<object> = options.incidents ? incidents(call) : options.by ? groups(call, keep) : rows(call);
  return withStore(call, async (database) => {
    await printListing(lister(database), options);
    await printNotes(notesOf(totals ?? (await getFailureTotals(database, filters, limitsOf(call)))), options);
  });
}
