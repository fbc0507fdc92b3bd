import { DECISIONS } from "../../acs/protocol.js";
import type { Overview as Figures } from "../../model/answers/overview.js";
import { VERDICTS } from "../../model/verdict.js";
import { Badge } from "../components/badge.js";
import { Nothing } from "../components/filters.js";
import { Card, Page } from "../components/layout.js";
import { FAILED, PeriodChart } from "../components/period-chart.js";
import { PeriodPicker } from "../components/period-picker.js";
import { Await, Empty } from "../components/states.js";
import { Table } from "../components/table.js";
import { Tile } from "../components/tile.js";
import { api } from "../lib/api.js";
import { ago, count, percent, plural } from "../lib/format.js";
import { periodOf, periodQuery } from "../lib/period.js";
import { href, type Params } from "../lib/route.js";
import { useLoad } from "../lib/use-load.js";
import { VERDICT_TERMS } from "../lib/words.js";
import { BRIEF_COLUMNS } from "./findings.js";
import { CheckpointTile, SinkLagTile, Sinks } from "./pipeline.js";

const LATEST_FINDINGS = 9;

export function Overview({ params }: { params: Params }) {
  const period = periodOf(params, "24h");
  const overview = useLoad(api.overview(periodQuery(period)));
  const status = useLoad(api.status());
  const findings = useLoad(api.findings({ ...periodQuery(period), limit: LATEST_FINDINGS }));

  const chart = (figures: Figures, title: string, what: string, names: readonly ChartName[]) => (
    <Card title={title}>
      {names.some((name) => figures.total[name] > 0) ? (
        <PeriodChart title={title} figures={figures} names={names} points={figures.series} />
      ) : (
        <Nothing what={what} period={period} />
      )}
    </Card>
  );

  return (
    <Page title="Overview" aside={<PeriodPicker period={period} />}>
      <Await loading={overview}>
        {(figures) => (
          <>
            <div class="tiles">
              <Totals figures={figures} period={period} />
              <CheckpointTile status={status.data} />
              <SinkLagTile status={status.data} />
            </div>
            <div class="columns">
              {chart(figures, "Decisions", "decisions", DECISIONS)}
              {chart(figures, "Decision failures", "recorded failures", FAILED)}
            </div>
            <div class="columns">
              <Card title="Latest findings" aside={<a href={href("/findings", period)}>All findings</a>}>
                <Await loading={findings}>
                  {({ items }) =>
                    items.length > 0 ? (
                      <Table name="Latest findings" columns={BRIEF_COLUMNS} rows={items} />
                    ) : (
                      <Empty title="No findings in this period" />
                    )
                  }
                </Await>
              </Card>
              <div class="stacked">
                <Integrity verdicts={figures.verdicts} period={period} />
                <Sinks status={status} />
              </div>
            </div>
          </>
        )}
      </Await>
    </Page>
  );
}

type ChartName = (typeof DECISIONS | typeof FAILED)[number];

function Totals({ figures: { total, coverage, verdicts, latest_at }, period }: { figures: Figures; period: Params }) {
  return (
    <>
      <Tile
        label="Steps"
        value={count(total.steps)}
        note={`in ${plural(coverage.sessions, "session")}${latest_at ? `\nlast step ${ago(latest_at)}` : ""}`}
        href={href("/sessions", period)}
      />
      <Tile
        label="Bypass rate"
        value={total.bypass_rate === null ? "–" : percent(total.bypass_rate)}
        tone={total.failed_open > 0 && "bad"}
        note={`${total.failed_open > 0 ? `at least ${plural(total.failed_open, "step")} failed open` : "none recorded"}${
          coverage.unmeasurable > 0 ? `\n${plural(coverage.unmeasurable, "session")} unmeasurable` : ""
        }`}
        href={href("/failures", { ...period, outcome: "failed_open" })}
      />
      <Tile
        label="Violated"
        value={count(total.violated)}
        tone={total.violated > 0 && "bad"}
        note="denied, yet ran"
        href={href("/sessions", { ...period, outcome: "violated" })}
      />
      <Tile
        label="Broken records"
        value={count(verdicts.broken)}
        tone={verdicts.broken > 0 && "bad"}
        note={`${plural(verdicts.verified, "session")} verified at ingest`}
        href={href("/sessions", { ...period, verdict: "broken" })}
      />
    </>
  );
}

const Integrity = ({ verdicts, period }: { verdicts: Figures["verdicts"]; period: Params }) => (
  <Card title="Integrity at ingest">
    <Table
      name="Sessions by verdict"
      rows={[...VERDICTS]}
      columns={[
        { title: "Verdict", kind: "fit", cell: (verdict) => <Badge term={VERDICT_TERMS[verdict]} /> },
        { title: "Means", kind: "prose", cell: (verdict) => <span class="muted">{VERDICT_TERMS[verdict].means}</span> },
        {
          title: "Sessions",
          kind: "number",
          cell: (verdict) => (
            <a href={href("/sessions", { ...period, verdict })} aria-label={`${verdicts[verdict]} ${verdict} sessions`}>
              {count(verdicts[verdict])}
            </a>
          ),
        },
      ]}
    />
  </Card>
);
