import type { ConformanceReport } from "../../model/answers/report.js";
import { type Column, table } from "../query/table.js";
import { aboutOf, factsOf, type Grid, gridsOf, LEGEND, nameOf, overviewOf, titleOf } from "./layout.js";

type Row = Grid["rows"][number];

function gridLines({ title, columns, rows, note }: Grid): string[] {
  const hasHeadings = rows.some(({ isHeading }) => isHeading);
  const shown = columns.map(
    (column, at): Column<Row> => ({
      title: column.replace(/^>/, "").toUpperCase(),
      // An empty cell would be shown as a dash.
      cell: ({ cells, isHeading }) => (at === 0 && hasHeadings && !isHeading ? "  " : "") + (cells[at]?.text || " "),
      right: column.startsWith(">") || undefined,
      whole: true,
    }),
  );
  return ["", title, ...[...table(shown, rows), ...(note ? [note] : [])].map((line) => `  ${line}`)];
}

const factLines = (facts: [string, string][]) => facts.map(([name, value]) => `  ${name.padEnd(16)}${value}`);

/** Lines, in parts: one for each agent. */
export function* reportText(report: ConformanceReport): Generator<string[]> {
  yield [titleOf(report), ...factLines(aboutOf(report)), "", report.notice];
  if (report.agents.length === 0) yield ["", "No agent was active in this period."];
  else yield [...gridLines(overviewOf(report)), "", ...LEGEND];
  for (const agent of report.agents)
    yield ["", `== ${nameOf(agent)} ==`, ...factLines(factsOf(agent)), ...gridsOf(agent).flatMap(gridLines)];
}
