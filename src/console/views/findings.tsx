import type { Finding } from "../../model/answers/findings.js";
import { Badge } from "../components/badge.js";
import { SessionLink, Time } from "../components/cells.js";
import { type Filter, Filters, filtersIn, Nothing } from "../components/filters.js";
import { Page } from "../components/layout.js";
import { List } from "../components/list.js";
import { PeriodPicker } from "../components/period-picker.js";
import type { Column } from "../components/table.js";
import { Text } from "../components/text.js";
import { api } from "../lib/api.js";
import { count, plural } from "../lib/format.js";
import { hrefWith } from "../lib/navigation.js";
import { ALL_TIME, periodOf, periodQuery } from "../lib/period.js";
import { type Params, sessionHref } from "../lib/route.js";
import { useLoad } from "../lib/use-load.js";
import { choicesOf, SEVERITY_TERMS } from "../lib/words.js";

const FILTERS: Filter[] = [
  { name: "severity", label: "Severity, at least", choices: choicesOf(SEVERITY_TERMS) },
  { name: "rule", label: "Rule" },
  { name: "agent", label: "Agent" },
  { name: "session", label: "Session id", wide: true },
];

const FindingLink = ({ finding }: { finding: Finding }) => (
  <a class="lead" href={sessionHref(finding.session_id, { step: finding.request_id })}>
    {finding.title}
  </a>
);

const SEVERITY: Column<Finding> = {
  title: "Severity",
  kind: "fit",
  cell: ({ severity }) => <Badge term={SEVERITY_TERMS[severity]} />,
};
const FIRST_SEEN: Column<Finding> = { title: "First seen", kind: "fit", cell: ({ at }) => <Time at={at} /> };

export const BRIEF_COLUMNS: Column<Finding>[] = [
  SEVERITY,
  { title: "Finding", kind: "prose", cell: (finding) => <FindingLink finding={finding} /> },
  FIRST_SEEN,
];

const COLUMNS: Column<Finding>[] = [
  SEVERITY,
  {
    title: "Finding",
    kind: "prose",
    cell: (finding) => (
      <>
        <FindingLink finding={finding} />
        <div class="muted">
          <Text value={finding.description} wrap />
        </div>
      </>
    ),
  },
  {
    title: "Rule",
    kind: "fit",
    cell: ({ rule }) => (
      <a class="mono" href={hrefWith({ rule, cursor: undefined })} title="Show only this rule">
        {rule}
      </a>
    ),
  },
  { title: "Count", kind: "number", cell: (finding) => count(finding.count) },
  { title: "Agent", cell: ({ agent_id }) => <Text value={agent_id} /> },
  {
    title: "Session",
    cell: ({ session_id, sessions }) => (
      <>
        <SessionLink id={session_id} short />
        {sessions > 1 && <div class="muted">and {plural(sessions - 1, "other")}</div>}
      </>
    ),
  },
  FIRST_SEEN,
];

export function Findings({ params }: { params: Params }) {
  const period = periodOf(params, ALL_TIME);
  const page = useLoad(api.findings({ ...periodQuery(period), ...filtersIn(params, FILTERS), cursor: params.cursor }));
  return (
    <Page title="Findings" aside={<PeriodPicker period={period} />}>
      <Filters filters={FILTERS} params={params} />
      <div class="card">
        <List
          name="Findings"
          page={page}
          columns={COLUMNS}
          cursor={params.cursor}
          empty={<Nothing what="findings" period={period} params={params} filters={FILTERS} />}
        />
      </div>
    </Page>
  );
}
