import { listFindings } from "../../app/query/findings.js";
import { type Finding, finding, findingsQuery } from "../../model/answers/findings.js";
import { grouped } from "../output.js";
import { inputOf, limitsOf, type QueryCall } from "../query/call.js";
import { printListing } from "../query/listing.js";
import { withStore } from "../query/store.js";
import { type Column, clock, table } from "../query/table.js";

const COLUMNS: Column<Finding>[] = [
  { title: "FIRST SEEN (UTC)", cell: (row) => clock(row.at) },
  { title: "SEVERITY", cell: (row) => row.severity },
  { title: "RULE", cell: (row) => row.rule },
  { title: "COUNT", cell: (row) => row.count },
  {
    title: "SESSION",
    cell: ({ session_id: id, sessions }) => (sessions > 1 ? `${id} +${grouped(sessions - 1)}` : id),
    whole: true,
  },
  { title: "REQUEST", cell: (row) => row.request_id, whole: true },
  { title: "WHAT IT SAW", cell: (row) => row.description, whole: true },
];

function lines(items: Finding[]): string[] {
  const advice = new Map(items.map(({ rule, advice }) => [rule, `  ${rule}: ${advice}`]));
  return [...table(COLUMNS, items), "", "What to check next", ...advice.values()];
}

export function findings(call: QueryCall): Promise<number> {
  const input = inputOf(findingsQuery, call);
  return withStore(call, (database) =>
    printListing(
      {
        page: (paging) => listFindings(database, { ...input, ...paging }, limitsOf(call)),
        usual: 100,
        fields: Object.keys(finding.shape),
        lines,
        none: "No findings match.",
      },
      call.options,
    ),
  );
}
