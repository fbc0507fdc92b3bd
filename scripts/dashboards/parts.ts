// The few kinds of panel that the dashboards use, in Grafana's JSON model.

/** Grafana's way to name a variable, which looks like a JavaScript placeholder. */
export const variable = (name: string) => `\${${name}}`;

const LEDGER = { type: "grafana-postgresql-datasource", uid: variable("ledger") };
const PROMETHEUS = { type: "prometheus", uid: variable("prometheus") };
const GRID_WIDTH = 24;

const COLOURS: Record<string, string> = {
  allow: "green",
  deny: "red",
  modify: "blue",
  ask: "yellow",
  defer: "purple",
  verified: "green",
  incomplete: "blue",
  unverifiable: "yellow",
  broken: "red",
  violated: "dark-red",
  failed_open: "orange",
};

/** A query of the ledger, or of Prometheus with its legend. */
export type Query = { sql: string } | { promql: string; legend?: string };

interface Look {
  description?: string;
  unit?: string;
  width?: number;
}

function panel(type: string, title: string, queries: Query[], description: string | undefined, w: number, h: number) {
  const overTime = type === "timeseries";
  const datasource = queries.some((query) => "sql" in query) ? LEDGER : PROMETHEUS;
  const targets = queries.map((query, index) => ({
    refId: String.fromCharCode(65 + index),
    datasource,
    editorMode: "code",
    ...("sql" in query
      ? { format: overTime ? "time_series" : "table", rawQuery: true, rawSql: query.sql }
      : {
          format: type === "table" ? "table" : "time_series",
          expr: query.promql,
          legendFormat: query.legend,
          range: overTime,
          instant: !overTime,
        }),
  }));
  return { type, title, description, gridPos: { w, h }, datasource, targets };
}

export type Panel = ReturnType<typeof panel>;

const named = (name: string, ...properties: { id: string; value: unknown }[]) => ({
  matcher: { id: "byName", options: name },
  properties,
});

/** One figure, which turns red from `alarmAt` on. */
export function stat(title: string, query: Query, { alarmAt, ...look }: Look & { alarmAt?: number } = {}) {
  const steps = [{ color: "text", value: null }, ...(alarmAt === undefined ? [] : [{ color: "red", value: alarmAt }])];
  return {
    ...panel("stat", title, [query], look.description, look.width ?? 4, 4),
    fieldConfig: {
      defaults: { unit: look.unit ?? "short", color: { mode: "thresholds" }, thresholds: { mode: "absolute", steps } },
      overrides: [],
    },
    options: { reduceOptions: { calcs: ["lastNotNull"], values: false }, colorMode: "value", graphMode: "none" },
  };
}

/** Counts are stacked bars; anything with a unit is a line. */
export function chart(title: string, queries: Query[], { description, unit, width = 12 }: Look = {}) {
  const bars = { drawStyle: "bars", fillOpacity: 80, lineWidth: 0, barAlignment: 1, stacking: { mode: "normal" } };
  const text = JSON.stringify(queries);
  const colours = Object.entries(COLOURS).filter(([name]) => text.includes(`'${name}'`));
  return {
    ...panel("timeseries", title, queries, description, width, 8),
    // The stored counts are by the minute.
    ...(queries.some((query) => "sql" in query) && { interval: "1m", maxDataPoints: 120 }),
    fieldConfig: {
      defaults: { unit: unit ?? "short", min: 0, custom: unit ? { drawStyle: "line", showPoints: "auto" } : bars },
      overrides: colours.map(([name, fixedColor]) =>
        named(name, { id: "color", value: { mode: "fixed", fixedColor } }),
      ),
    },
    options: { legend: { displayMode: "list", placement: "bottom", showLegend: true }, tooltip: { mode: "multi" } },
  };
}

const CONSOLE = variable("console:raw");
const cell = (column: string) => variable(`__data.fields.${column}:percentencode`);
const SESSION_URL = `${CONSOLE}/sessions/${cell("Session")}`;
const link = (title: string, url: string) => ({ id: "links", value: [{ title, url, targetBlank: true }] });
const PERCENT = { id: "unit", value: "percentunit" };
const COLUMNS = [
  named("Session", link("Open the session", SESSION_URL)),
  named("Request", link("Open the step", `${SESSION_URL}?step=${cell("Request")}`)),
  named("Rate", PERCENT),
  named("Share", PERCENT),
];

/** Columns named Session and Request lead to the console. */
export function table(title: string, query: Query, { description, width = 12 }: Look = {}) {
  const overrides = COLUMNS.filter(({ matcher }) => "sql" in query && query.sql.includes(`"${matcher.options}"`));
  const withoutSample = { id: "organize", options: { excludeByName: { Time: true, Value: true } } };
  return {
    ...panel("table", title, [query], description, width, 9),
    fieldConfig: { defaults: {}, overrides },
    options: { showHeader: true, cellHeight: "sm" },
    ...("promql" in query && { transformations: [withoutSample] }),
  };
}

const ON_LOAD = 1;
const ON_TIME_CHANGE = 2;
const HIDDEN = 2;

/** With a value of its own, "All" also takes in the steps that have no such name, and names beyond the list. */
export const choice = (name: string, label: string, sql: string) => ({
  type: "query",
  name,
  label,
  datasource: LEDGER,
  query: sql,
  refresh: ON_TIME_CHANGE,
  multi: true,
  includeAll: true,
  allValue: "'all'",
  current: { text: ["All"], value: ["$__all"] },
});

const source = (name: string, label: string, { type }: { type: string }) => ({
  type: "datasource",
  name,
  label,
  query: type,
  refresh: ON_LOAD,
});

const JOB = {
  type: "query",
  name: "job",
  label: "Job",
  datasource: PROMETHEUS,
  query: "label_values(acs_trail_ledger_up, job)",
  refresh: ON_TIME_CHANGE,
};

interface Page {
  name: string;
  title: string;
  description: string;
  /** The console's view of the same subject. */
  consolePath: string;
  choices?: ReturnType<typeof choice>[];
  panels: Panel[];
}

export function dashboard({ name, title, description, consolePath, choices = [], panels }: Page) {
  const usesPrometheus = panels.some(({ datasource }) => datasource === PROMETHEUS);
  const plain = { icon: "external link", tooltip: "", asDropdown: false, includeVars: false };
  return {
    uid: `acs-trail-${name}`,
    title,
    description,
    tags: ["acs-trail"],
    schemaVersion: 41,
    timezone: "utc",
    graphTooltip: 1,
    refresh: "1m",
    time: { from: "now-24h", to: "now" },
    links: [
      { ...plain, type: "dashboards", title: "acs-trail", tags: ["acs-trail"], keepTime: true, targetBlank: false },
      {
        ...plain,
        type: "link",
        title: "Console",
        url: CONSOLE + consolePath,
        tags: [],
        keepTime: false,
        targetBlank: true,
      },
    ],
    templating: {
      list: [
        source("ledger", "Ledger", LEDGER),
        ...(usesPrometheus ? [source("prometheus", "Prometheus", PROMETHEUS), JOB] : []),
        ...choices,
        { type: "constant", name: "console", query: "http://127.0.0.1:8780", hide: HIDDEN },
      ],
    },
    panels: laidOut(panels),
  };
}

/** Left to right, then downwards. */
function laidOut(panels: Panel[]) {
  let [x, y, bottom] = [0, 0, 0];
  return panels.map((one, index) => {
    if (x + one.gridPos.w > GRID_WIDTH) [x, y] = [0, bottom];
    const gridPos = { ...one.gridPos, x, y };
    x += gridPos.w;
    bottom = Math.max(bottom, y + gridPos.h);
    return { id: index + 1, ...one, gridPos };
  });
}
