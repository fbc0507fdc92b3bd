import type { Page } from "../../model/answers/common.js";
import type { Incident, Trait } from "../../model/answers/failures.js";
import { Badge } from "../components/badge.js";
import { OutcomeCounts } from "../components/cells.js";
import { Card, Facts } from "../components/layout.js";
import { Await } from "../components/states.js";
import { type Column, Table } from "../components/table.js";
import { Text } from "../components/text.js";
import { between, count, dateTime, inWords, percent, plural, SECOND } from "../lib/format.js";
import { hrefWith } from "../lib/navigation.js";
import { periodFrom } from "../lib/period.js";
import type { Range } from "../lib/scale.js";
import type { Loading } from "../lib/use-load.js";
import { methodName, type Term } from "../lib/words.js";

const outagesOf = (incidents: Incident[]) => incidents.filter(({ kind }) => kind === "outage");

const outageTerm = (index: number): Term => ({
  label: `Outage ${index + 1}`,
  tone: "bad",
  means: "Well above the period's usual rate of failures.",
});

const rangeOf = ({ first_at, last_at }: Incident): Range => [Date.parse(first_at), Date.parse(last_at) + 1];

/** The outages, widened to the chart's bars and numbered as in the list. */
export function bandsOf(incidents: Incident[], intervalSeconds: number) {
  const bar = intervalSeconds * SECOND;
  return outagesOf(incidents).map((incident, index) => {
    const [from, to] = rangeOf(incident);
    const range: Range = [Math.floor(from / bar) * bar, Math.ceil(to / bar) * bar];
    return { range, label: `${index + 1}` };
  });
}

export const Incidents = ({ incidents }: { incidents: Loading<Page<Incident>> }) => (
  <Card
    title="Outage windows"
    aside={incidents.data?.next && <span class="muted">These are the latest. Narrow the period for earlier ones.</span>}
  >
    <Await loading={incidents}>
      {({ items }) => {
        const outages = outagesOf(items);
        const scattered = items.filter((incident) => !outages.includes(incident));
        return (
          <>
            {outages.map((incident, index) => (
              <Window key={incident.first_at} incident={incident} term={outageTerm(index)} open={index === 0} />
            ))}
            {scattered.length > 0 && (
              <details class="window" open={outages.length === 0}>
                <summary class="muted">
                  {plural(scattered.length, "window")} of scattered failures, near the period's usual rate
                </summary>
                {scattered.map((incident) => (
                  <Window key={incident.first_at} incident={incident} open={items.length === 1} />
                ))}
              </details>
            )}
          </>
        );
      }}
    </Await>
  </Card>
);

const UNGUARDED: Column<Incident["unguarded"][number]>[] = [
  { title: "Step", cell: ({ method }) => <Text value={methodName(method)} /> },
  { title: "Tool", cell: ({ tool }) => <Text value={tool} mono /> },
  { title: "Failed open", kind: "number", cell: ({ steps }) => count(steps) },
  { title: "Seen to run", kind: "number", cell: ({ ran }) => count(ran) },
  { title: "Over a deny", kind: "number", cell: ({ denied }) => count(denied) },
];

function Window({ incident, term, open }: { incident: Incident; term?: Term; open: boolean }) {
  const { first_at, last_at, failed_open, failed_closed, unguarded } = incident;
  const traits = incident.in_common.filter(({ stands_out }) => stands_out);
  return (
    <details class="window" open={open}>
      <summary>
        <span class="row">
          {term && <Badge term={term} />}
          <time>
            {dateTime(first_at)}
            {last_at !== first_at && `, for ${between(first_at, last_at)}`}
          </time>
          <OutcomeCounts outcomes={{ failed_open, failed_closed }} />
          <span class="muted">
            {plural(incident.sessions, "session")}, {plural(incident.agents, "agent")}
            {incident.hosts > 0 && `, ${plural(incident.hosts, "host")}`}
          </span>
        </span>
      </summary>
      <div class="columns">
        <div>
          <h3>What went unguarded</h3>
          {unguarded.length > 0 ? (
            <Table name={`Unguarded from ${dateTime(first_at)}`} columns={UNGUARDED} rows={unguarded} />
          ) : (
            <p class="muted">Nothing recorded: each of these steps failed closed.</p>
          )}
        </div>
        <div>
          <h3>Blast radius</h3>
          <Facts
            facts={{
              Failed: `at least ${count(incident.failures)} of ${plural(incident.steps, "step")} in the window`,
              Classes: incident.classes
                .map(({ key, failures }) => `${inWords(key ?? "other")} (${count(failures)})`)
                .join(", "),
              Agents: incident.top_agents.map(({ key, failures }) => (
                <div key={key}>
                  <Text value={key} /> <span class="muted">({count(failures)})</span>
                </div>
              )),
              "In common": traits.length > 0 ? traits.map(describeTrait) : "Nothing stands out against normal traffic",
            }}
          />
          <a href={hrefWith(periodFrom(rangeOf(incident)))}>Narrow the period to this window</a>
        </div>
      </div>
    </details>
  );
}

const describeTrait = ({ dimension, value, share, normal_share }: Trait) => (
  <div key={`${dimension} ${value}`}>
    {inWords(dimension)} <Text value={value} mono />: {percent(share)}
    {normal_share !== null && <span class="muted">, against {percent(normal_share)} normally</span>}
  </div>
);
