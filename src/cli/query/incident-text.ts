import type { Incident, Trait } from "../../model/answers/failures.js";
import { counted, grouped } from "../output.js";
import { stepName } from "./step-text.js";
import { clock, percent, table } from "./table.js";

const listed = (counts: Incident["classes"]) =>
  counts.map(({ key, failures }) => `${key ?? "unknown"} ${grouped(failures)}`).join(", ");

const traitText = ({ dimension, value, share, normal_share: normal }: Trait) =>
  `${dimension.replace("_", " ")} ${value}: ${percent(share)} of these steps, ${percent(normal)} of normal traffic`;

export function incidentLines(incident: Incident): string[] {
  const { failures, steps, rate, hosts, unguarded } = incident;
  const reach = [counted(incident.sessions, "session"), counted(incident.agents, "agent")];
  if (hosts > 0) reach.push(counted(hosts, "host"));
  const ofSteps = rate === null ? "" : ` in ${counted(steps, "step")} (${percent(rate)})`;
  const traits = incident.in_common.filter((trait) => trait.stands_out).map(traitText);
  const ranUnguarded = table<Incident["unguarded"][number]>(
    [
      { title: "STEP", cell: stepName },
      { title: "FAILED OPEN", cell: (row) => row.steps },
      { title: "RAN", cell: (row) => row.ran },
      { title: "OVER A DENY", cell: (row) => row.denied },
    ],
    unguarded,
  );
  const parts = {
    Failures: [
      `at least ${grouped(failures)}${ofSteps}: ${grouped(incident.failed_open)} failed open, ${grouped(incident.failed_closed)} failed closed`,
    ],
    Classes: [listed(incident.classes)],
    Reach: [reach.join(", ")],
    Agents: [listed(incident.top_agents)],
    Unguarded: unguarded.length > 0 ? ranUnguarded : ["nothing"],
    "In common": traits.length > 0 ? traits : ["nothing stands out against normal traffic"],
  };
  return [
    `${incident.kind === "outage" ? "Outage" : "Scattered failures"} from ${clock(incident.first_at)} to ${clock(incident.last_at)} UTC`,
    ...Object.entries(parts).flatMap(([name, lines]) =>
      lines.map((line, index) => `  ${(index === 0 ? name : "").padEnd(11)}${line}`),
    ),
  ];
}
