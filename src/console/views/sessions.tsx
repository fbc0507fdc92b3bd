import type { SessionItem } from "../../model/answers/sessions.js";
import { Badge } from "../components/badge.js";
import { OutcomeCounts, Time, troubles } from "../components/cells.js";
import { type Filter, Filters, filtersIn, Nothing } from "../components/filters.js";
import { Page } from "../components/layout.js";
import { List } from "../components/list.js";
import { PeriodPicker } from "../components/period-picker.js";
import type { Column } from "../components/table.js";
import { Text } from "../components/text.js";
import { api } from "../lib/api.js";
import { between, count } from "../lib/format.js";
import { ALL_TIME, periodOf, periodQuery } from "../lib/period.js";
import { type Params, sessionHref } from "../lib/route.js";
import { useLoad } from "../lib/use-load.js";
import { choicesOf, OUTCOME_TERMS, SEVERITY_TERMS, VERDICT_TERMS, verdictTerm } from "../lib/words.js";

const FILTERS: Filter[] = [
  { name: "id", label: "Session or request id", wide: true },
  { name: "agent", label: "Agent" },
  { name: "tool", label: "Tool" },
  { name: "host", label: "Host" },
  { name: "verdict", label: "Verdict", choices: [...choicesOf(VERDICT_TERMS), ["erased", "Erased"]] },
  { name: "outcome", label: "Has a step that is", choices: choicesOf(OUTCOME_TERMS) },
];

const COLUMNS: Column<SessionItem>[] = [
  { title: "Started", kind: "fit", cell: ({ first_at }) => <Time at={first_at} /> },
  {
    title: "Session",
    cell: ({ session_id: id, request_id }) => (
      <a class="long-id" href={sessionHref(id, { step: request_id })}>
        <Text value={id} mono />
      </a>
    ),
  },
  { title: "Agent", cell: ({ agent_id }) => <Text value={agent_id} /> },
  {
    title: "Lasted",
    kind: "number",
    cell: ({ first_at, last_at }) => first_at && last_at && between(first_at, last_at),
  },
  { title: "Steps", kind: "number", cell: ({ steps }) => count(steps) },
  { title: "Verdict at ingest", cell: ({ verdict }) => <Badge term={verdictTerm(verdict)} /> },
  {
    title: "Outcomes",
    cell: ({ outcomes, steps }) =>
      troubles(outcomes).length > 0 ? (
        <div class="row">
          <OutcomeCounts outcomes={outcomes} />
        </div>
      ) : (
        <span class="muted">{steps > 0 ? "All decided" : "No steps"}</span>
      ),
  },
  {
    title: "Findings",
    cell: ({ findings, severity }) =>
      severity ? (
        <>
          <Badge term={SEVERITY_TERMS[severity]} /> {findings > 1 && <span class="muted">+{findings - 1}</span>}
        </>
      ) : (
        <Text />
      ),
  },
];

export function Sessions({ params }: { params: Params }) {
  const period = periodOf(params, ALL_TIME);
  const page = useLoad(api.sessions({ ...periodQuery(period), ...filtersIn(params, FILTERS), cursor: params.cursor }));
  return (
    <Page title="Sessions" aside={<PeriodPicker period={period} />}>
      <Filters filters={FILTERS} params={params} />
      <div class="card">
        <List
          name="Sessions"
          page={page}
          columns={COLUMNS}
          cursor={params.cursor}
          empty={<Nothing what="sessions" period={period} params={params} filters={FILTERS} />}
        />
      </div>
    </Page>
  );
}
