import { hash } from "node:crypto";
import type { AgentReport, ConformanceReport } from "../../model/answers/report.js";
import { printable } from "../../model/text.js";
import { aboutOf, type Cell, factsOf, type Grid, gridsOf, LEGEND, nameOf, overviewOf, titleOf } from "./layout.js";

const STYLE = `
:root { color-scheme: light dark; --page: #fff; --ink: #1b1f24; --quiet: #59636e; --rule: #d5dae0; --band: #f3f5f7;
  --good: #146c2e; --bad: #b3261e; --partial: #7d5700; --link: #0b57d0 }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #14171b; --ink: #e6e9ed; --quiet: #9aa4af; --rule: #363c44; --band: #1e2329;
    --good: #6fd18a; --bad: #ff8f87; --partial: #e6bd5a; --link: #8ab4f8 }
}
body { max-width: 64rem; margin: 0 auto; padding: 2rem 1.25rem; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif }
h1 { margin: 0 0 1rem; font-size: 1.7rem }
h2 { margin: 2.75rem 0 0.75rem; padding-bottom: 0.35rem; border-bottom: 2px solid var(--ink); font-size: 1.3rem }
h3 { margin: 1.6rem 0 0.4rem; font-size: 1rem }
h2, dd, tbody th, td { overflow-wrap: anywhere }
a { color: var(--link) }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.2rem 1.5rem; margin: 0 }
dt, thead th, .note, .quiet { color: var(--quiet) }
dd { margin: 0 }
.notice { margin: 1.25rem 0; padding: 0.75rem 1rem; border-left: 4px solid var(--quiet); background: var(--band) }
.note { margin: 0.4rem 0 0; font-size: 0.85rem }
.scroll { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums }
th, td { padding: 0.28rem 0.55rem; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: top }
thead th { font-size: 0.8rem; font-weight: 600; white-space: nowrap }
tbody th { min-width: 11rem; font-weight: 400 }
td { overflow-wrap: break-word }
td span { white-space: nowrap }
.number { text-align: right; white-space: nowrap }
.heading > * { background: var(--band); font-weight: 600 }
.good { color: var(--good) }
.bad { color: var(--bad); font-weight: 600 }
.partial { color: var(--partial) }
@page { margin: 14mm }
@media print {
  html { font-size: 12px }
  body { max-width: none; padding: 0; font-size: 1rem }
  th, td { padding-block: 0.15rem }
  section { break-before: page }
  h2, h3, .heading { break-after: avoid }
  tr, dl { break-inside: avoid }
  .scroll { overflow: visible }
  a { color: inherit; text-decoration: none }
}
`;

const POLICY = `default-src 'none'; style-src 'sha256-${hash("sha256", STYLE, "base64")}'; base-uri 'none'; form-action 'none'`;

/** Every value goes through here, and only ever between tags: none is put in an attribute. */
const escaped = (text: string) => printable(text).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);

const classes = (...names: (string | false | undefined)[]) =>
  names.some(Boolean) ? ` class="${names.filter(Boolean).join(" ")}"` : "";

/** A list of names or a status, which wraps only at its commas. */
const unbroken = (text: string) =>
  text
    .split(/(?<=,) /)
    .map((part) => `<span>${escaped(part)}</span>`)
    .join(" ");

const anchorOf = (agent: number) => `agent-${agent + 1}`;

function table({ columns, rows, note }: Grid, linksToAgents = false): string {
  const kinds = columns.map((column) => column.startsWith(">") && "number");
  const head = columns.map(
    (column, at) => `<th scope="col"${classes(kinds[at])}>${escaped(column.replace(/^>/, ""))}</th>`,
  );
  const body = rows.map(({ cells, isHeading }, row) => {
    const shown = cells.map(({ text, tone }: Cell, at) => {
      if (at > 0 || text === "")
        return `<td${classes(kinds[at], tone)}>${tone && !kinds[at] ? unbroken(text) : escaped(text)}</td>`;
      return `<th scope="row">${linksToAgents ? `<a href="#${anchorOf(row)}">${escaped(text)}</a>` : escaped(text)}</th>`;
    });
    return `<tr${classes(isHeading && "heading")}>${shown.join("")}</tr>\n`;
  });
  const below = note === "" ? "" : `<p class="note">${escaped(note)}</p>\n`;
  return `<div class="scroll" tabindex="0"><table><thead><tr>${head.join("")}</tr></thead><tbody>\n${body.join("")}</tbody></table></div>\n${below}`;
}

const list = (facts: [string, string][]) =>
  `<dl>\n${facts.map(([name, value]) => `<dt>${escaped(name)}</dt><dd>${escaped(value)}</dd>\n`).join("")}</dl>\n`;

function section(agent: AgentReport, index: number): string {
  const grids = gridsOf(agent).map((grid) => `<h3>${escaped(grid.title)}</h3>\n${table(grid)}`);
  const heading = `<h2>${escaped(nameOf(agent))}</h2>`;
  return `<section id="${anchorOf(index)}">\n${heading}\n${list(factsOf(agent))}${grids.join("")}</section>\n`;
}

/** One file, with no scripts, that makes no requests. It comes in parts, one for each agent. */
export function* reportPage(report: ConformanceReport): Generator<string> {
  const title = escaped(titleOf(report));
  const agents =
    report.agents.length > 0 ? table(overviewOf(report), true) : "<p>No agent was active in this period.</p>\n";
  yield `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${STYLE}</style>
</head>
<body>
<main>
<h1>${title}</h1>
${list(aboutOf(report))}<p class="notice">${escaped(report.notice)}</p>
<h2>Agents</h2>
${agents}<p class="note">${escaped(LEGEND.join(" "))}</p>
`;
  for (const [index, agent] of report.agents.entries()) yield section(agent, index);
  yield "</main>\n</body>\n</html>\n";
}
