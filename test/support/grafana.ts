// What Grafana does to a query before it runs it, for the variables and macros that our dashboards use.
import { readdirSync, readFileSync } from "node:fs";

export const dashboards: any[] = readdirSync("dashboards/grafana").map((name) =>
  JSON.parse(readFileSync(`dashboards/grafana/${name}`, "utf8")),
);

export interface View {
  from: Date;
  to: Date;
  intervalMs?: number;
  /** The values chosen for each variable. One that is left out is at "All". */
  chosen?: Record<string, string[]>;
}

/** Variables first, in the browser. The server then expands macros anywhere in the text, also between quotes. */
export function expandSql(sql: string, dashboard: any, { from, to, intervalMs = 60_000, chosen = {} }: View): string {
  const macros: Record<string, Date> = { __timeFrom: from, __timeTo: to };
  return sql
    .replace(/\$\{(\w+):sqlstring\}/g, (_, name) => {
      const { allValue } = dashboard.templating.list.find((variable) => variable.name === name);
      return chosen[name]?.map((value) => `'${value.replaceAll("'", "''")}'`).join() ?? allValue;
    })
    .replaceAll("$__interval_ms", String(intervalMs))
    .replace(/\$(\w+)\([^)]*\)/g, (_, name) => `'${macros[name]!.toISOString()}'`);
}

export const expandPromql = (expr: string, job: string): string =>
  expr.replaceAll("$job", job).replaceAll("$__rate_interval", "10m");
