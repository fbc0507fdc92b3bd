import { useState } from "preact/hooks";
import type { Page } from "../../model/answers/common.js";
import type { Incident, Trait } from "../../model/answers/failures.js";
import { Badge } from "../components/badge.js";
import { OutcomeCounts } from "../components/cells.js";
import { Card, Facts } from "../components/layout.js";
import { Await } from "../components/states.js";
import { type Column, Table } from "../components/table.js";
import { Text } from "../components/text.js";
import { api } from "../lib/api.js";
import { between, count, dateTime, inWords, percent, plural, SECOND } from "../lib/format.js";
import { hrefWith } from "../lib/navigation.js";
import { periodFrom } from "../lib/period.js";
import type { Params } from "../lib/route.js";
import type { Range } from "../lib/scale.js";
import { type Loading, useLoad } from "../lib/use-load.js";
import { methodName, type Term } from "../lib/words.js";

const outageTerm = (index: number): Term => ({
  label: `Outage ${index + 1}`,
  tone: "bad",
  means: "Well above the period's usual rate of failures.",
});

const rangeOf = ({ first_at, last_at }: Incident): Range => [Date.parse(first_at), Date.parse(last_at) + 1];

/** The outages, widened to the chart's bars and numbered as in the list. */
export function bandsOf(outages: Incident[], intervalSeconds: number) {
  const bar = intervalSeconds * SECOND;
  return outages.map((incident, index) => {
    const [from, to] = rangeOf(incident);
    const range: Range = [Math.floor(from / bar) * bar, Math.ceil(to / bar) * bar];
    return { range, label: `${index + 1}` };
  });
}

const MORE = <p class="card-foot muted">These are the latest. Narrow the period for earlier ones.</p>;

export const Incidents = ({ outages, query }: { outages: Loading<Page<Incident>>; query: Params }) => (
  <Card title="Outage windows">
    <Await loading={outages}>
      {({ items, next }) => (
        <>
          {items.length === 0 && <p class="card-foot muted">Failures never rose well above the period's usual rate.</p>}
          {items.map((incident, index) => (
            <Window key={incident.first_at} incident={incident} term={outageTerm(index)} open={index === 0} />
          ))}
          {next && MORE}
          <Scattered query={query} isOpenAtFirst={items.length === 0} />
        </>
      )}
    </Await>
  </Card>
);

/** There can be many, so they load only when asked for. */
function Scattered({ query, isOpenAtFirst }: { query: Params; isOpenAtFirst: boolean }) {
  const [isOpen, setOpen] = useState(isOpenAtFirst);
  const windows = useLoad(isOpen ? api.incidents({ ...query, kind: "scattered" }) : undefined);
  return (
    <details class="window" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary class="muted">Scattered failures, near the usual rate</summary>
      {isOpen && (
        <Await loading={windows}>
          {({ items, next }) => (
            <>
              {items.length === 0 && <p class="card-foot muted">There are none.</p>}
              {items.map((incident) => (
                <Window key={incident.first_at} incident={incident} open={items.length === 1} />
              ))}
              {next && MORE}
            </>
          )}
        </Await>
      )}
    </details>
  );
}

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
