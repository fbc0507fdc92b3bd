import { getAction, listSessionSteps } from "../../app/query/session-steps.js";
import { getSession } from "../../app/query/sessions.js";
import type { Database } from "../../ledger/database.js";
import { type SessionDetail, sessionQuery } from "../../model/answers/sessions.js";
import type { Step } from "../../model/answers/steps.js";
import { terminalSafe } from "../../model/text.js";
import { breakdown, counted, grouped, printLines, write } from "../output.js";
import { inputOf, limitsOf, type QueryCall } from "../query/call.js";
import { type Listing, printListing } from "../query/listing.js";
import { STEP_COLUMNS, STEP_FIELDS, stepName } from "../query/step-text.js";
import { withStore } from "../query/store.js";
import { byAction, storyLines, type Told } from "../query/story.js";
import { type Column, clock, table } from "../query/table.js";

type ShowCall = QueryCall<{ step?: string }>;

const MAX_SUBAGENTS = 10;

function summaryLines(session: SessionDetail): string[] {
  if (session.verdict === "erased")
    return [`Session ${session.session_id} was erased. verify --session says when, by whom and why.`];
  const { rejected, ...outcomes } = session.outcomes;
  const { parent, subagents, reported_failures: reported } = session;
  const totals = reported === null ? "unmeasurable, as it reported no totals" : `it reported ${grouped(reported)}`;
  const relative = (one: SessionDetail["subagents"][number]) =>
    `${one.session_id} (${[one.agent_id, one.verdict ?? "no records"].filter(Boolean).join(", ")})`;
  const others = subagents.length - MAX_SUBAGENTS;
  const parts = {
    Session: [session.session_id],
    Agent: [session.agent_id ?? "unknown"],
    Time: session.first_at ? [`${clock(session.first_at)} to ${clock(session.last_at)} UTC`] : [],
    Verdict: session.verdict ? [`${session.verdict} when it was stored; verify checks it again`] : [],
    Steps: [session.steps > 0 ? `${grouped(session.steps)}: ${breakdown(outcomes)}` : "none"],
    Rejected: rejected > 0 ? [`${counted(rejected, "request")} that only claimed this session`] : [],
    Failures: [`${grouped(session.failures)} recorded; ${totals}`],
    Parent: parent ? [relative(parent)] : [],
    Subagents: [...subagents.slice(0, MAX_SUBAGENTS).map(relative), ...(others > 0 ? [`and ${others} more`] : [])],
    Findings: session.findings.map(({ rule, severity, description }) => `${rule} [${severity}] ${description}`),
  };
  return Object.entries(parts).flatMap(([name, lines]) =>
    lines.map((line, index) => (index === 0 ? name : "").padEnd(11) + line),
  );
}

function stepTable(steps: Step[]): string[] {
  const withinOneDay = steps[0]?.at.slice(0, 10) === steps.at(-1)?.at.slice(0, 10);
  const name = ({ step, depth, role }: Told) =>
    depth === 0
      ? stepName(step)
      : `${depth > 1 ? "  " : ""}└ ${role === "approval" ? "submitted: " : ""}${stepName(step)}`;
  const columns: Column<Told>[] = [
    { title: "TIME (UTC)", cell: ({ step }) => step.at.slice(withinOneDay ? 11 : 0, -1).replace("T", " ") },
    { title: "STEP", cell: name },
    ...STEP_COLUMNS.map((column) => ({ ...column, cell: ({ step }: Told) => column.cell(step) })),
  ];
  return table(columns, byAction(steps));
}

async function stepsOf(database: Database, session: string, call: ShowCall): Promise<Listing<Step>> {
  const common = { usual: 200, fields: STEP_FIELDS, none: "It has no steps." };
  const request = call.options.step;
  if (request === undefined) {
    const page: Listing<Step>["page"] = (paging) => listSessionSteps(database, { session, ...paging }, limitsOf(call));
    return { ...common, page, lines: stepTable };
  }
  const { steps } = await getAction(database, { session, request }, limitsOf(call));
  return { ...common, page: async () => ({ items: steps, next: null }), lines: storyLines };
}

export function show(call: ShowCall): Promise<number> {
  const { options } = call;
  const input = inputOf(sessionQuery, call, { session: call.args[0] });
  return withStore(call, async (database) => {
    const session = await getSession(database, input, limitsOf(call));
    const steps = await stepsOf(database, session.session_id, call);
    if (options.json) await write(`{"session": ${terminalSafe(JSON.stringify(session, null, 2))},\n"steps": `);
    else if (!options.csv) await printLines([...summaryLines(session), ""]);
    await printListing(steps, options);
    if (options.json) await write("}\n");
  });
}
