import { listSessions } from "../../app/query/sessions.js";
import { OUTCOMES } from "../../model/answers/names.js";
import { type SessionItem, session, sessionsQuery } from "../../model/answers/sessions.js";
import { inputOf, limitsOf, type QueryCall } from "../query/call.js";
import { printListing } from "../query/listing.js";
import { withStore } from "../query/store.js";
import { type Column, clock, table } from "../query/table.js";

const COLUMNS: Column<SessionItem>[] = [
  { title: "SESSION", cell: (row) => row.session_id, whole: true },
  { title: "AGENT", cell: (row) => row.agent_id },
  { title: "STARTED (UTC)", cell: (row) => clock(row.first_at) },
  { title: "STEPS", cell: (row) => row.steps },
  { title: "VERDICT", cell: (row) => row.verdict },
  {
    title: "FAILURES",
    cell: ({ failures, measurable }) => (measurable ? failures : failures > 0 ? `${failures} or more` : "unmeasurable"),
    right: true,
  },
  { title: "FINDINGS", cell: ({ findings, severity }) => severity && `${findings} (${severity})` },
];

const FIELDS = Object.keys(session.shape).flatMap((name) =>
  name === "outcomes" ? OUTCOMES.map((outcome) => `outcomes.${outcome}`) : name,
);

export function sessions(call: QueryCall): Promise<number> {
  const input = inputOf(sessionsQuery, call, { id: call.args[0] });
  return withStore(call, (database) =>
    printListing(
      {
        page: (paging) => listSessions(database, { ...input, ...paging }, limitsOf(call)),
        usual: 50,
        fields: FIELDS,
        lines: (items) => table(COLUMNS, items),
        none: "No sessions match.",
      },
      call.options,
    ),
  );
}
