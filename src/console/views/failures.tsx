import { FAILURE_CLASSES } from "../../acs/protocol.js";
import type { FailureGroupsPage, FailureItem } from "../../model/answers/failures.js";
import { Badge, DecisionWord } from "../components/badge.js";
import { SessionLink, Time } from "../components/cells.js";
import { type Filter, Filters, filtersIn, Nothing } from "../components/filters.js";
import { Card, Page } from "../components/layout.js";
import { List } from "../components/list.js";
import { FAILED, PeriodChart } from "../components/period-chart.js";
import { PeriodPicker } from "../components/period-picker.js";
import { Await } from "../components/states.js";
import type { Column } from "../components/table.js";
import { Text } from "../components/text.js";
import { api } from "../lib/api.js";
import { count, inWords, percent, plural } from "../lib/format.js";
import { periodOf, periodQuery } from "../lib/period.js";
import { type Params, sessionHref } from "../lib/route.js";
import { useLoad } from "../lib/use-load.js";
import { OUTCOME_TERMS, RAN_WORDS, stepName } from "../lib/words.js";
import { bandsOf, Incidents } from "./incidents.js";

const FILTERS: Filter[] = [
  { name: "class", label: "Class", choices: FAILURE_CLASSES.map((name) => [name, inWords(name)]) },
  { name: "outcome", label: "Outcome", choices: FAILED.map((name) => [name, OUTCOME_TERMS[name].label]) },
  { name: "agent", label: "Agent" },
  { name: "tool", label: "Tool" },
  { name: "host", label: "Host" },
  { name: "session", label: "Session id", wide: true },
];

const COLUMNS: Column<FailureItem>[] = [
  { title: "Time", kind: "fit", cell: ({ at }) => <Time at={at} /> },
  {
    title: "Step",
    cell: ({ session_id, request_id, method, tool }) => (
      <a class="step-name" href={sessionHref(session_id, request_id ? { step: request_id } : { show: "attention" })}>
        <Text value={stepName({ method, tool })} />
      </a>
    ),
  },
  { title: "Class", cell: (failure) => inWords(failure.class) },
  { title: "Outcome", cell: ({ outcome }) => <Badge term={OUTCOME_TERMS[outcome]} /> },
  { title: "Did it run?", cell: ({ ran }) => <span class={ran === "unknown" ? "muted" : ""}>{RAN_WORDS[ran]}</span> },
  { title: "Decision voided", cell: ({ decision }) => <DecisionWord decision={decision} /> },
  { title: "Agent", cell: ({ agent_id }) => <Text value={agent_id} /> },
  { title: "Session", cell: ({ session_id }) => <SessionLink id={session_id} short /> },
];

const MOST_BARS = 1000;

export function Failures({ params }: { params: Params }) {
  const period = periodOf(params, "24h");
  const query = { ...periodQuery(period), ...filtersIn(params, FILTERS) };
  // It gives the chart its axis of time.
  const overview = useLoad(api.overview(periodQuery(period)));
  const interval = overview.data && `${overview.data.interval_seconds / 60}m`;
  const groups = useLoad(
    interval ? api.failureGroups({ ...query, by: "time", interval, limit: MOST_BARS }) : undefined,
  );
  const outages = useLoad(api.incidents({ ...query, kind: "outage" }));
  const page = useLoad(api.failures({ ...query, cursor: params.cursor }));
  const nothing = <Nothing what="recorded failures" period={period} params={params} filters={FILTERS} />;
  const title = "Failures over time";

  return (
    <Page title="Failures" aside={<PeriodPicker period={period} />}>
      <Filters filters={FILTERS} params={params} />
      <Card title={title} aside={groups.data && <Totals {...groups.data} />}>
        <Await loading={overview}>
          {(figures) => (
            <Await loading={groups}>
              {({ items }) =>
                items.length === 0 ? (
                  nothing
                ) : (
                  <PeriodChart
                    title={title}
                    figures={figures}
                    names={FAILED}
                    points={items.map((group) => ({ ...group, at: group.key ?? "" }))}
                    bands={bandsOf(outages.data?.items ?? [], figures.interval_seconds)}
                  />
                )
              }
            </Await>
          )}
        </Await>
      </Card>
      {groups.data?.items.length !== 0 && !overview.error && (
        <>
          <Incidents outages={outages} query={query} />
          <Card title="Failed steps">
            <List name="Failed steps" page={page} columns={COLUMNS} cursor={params.cursor} empty={nothing} />
          </Card>
        </>
      )}
    </Page>
  );
}

const Totals = ({ total, coverage }: FailureGroupsPage) => (
  <span class="muted">
    At least {count(total.failures)} of {plural(total.steps, "step")}
    {total.rate !== null && ` (${percent(total.rate)})`}.
    {coverage.unmeasurable > 0 &&
      ` ${count(coverage.unmeasurable)} of ${plural(coverage.sessions, "session")} reported no totals, and may have had more.`}
  </span>
);
