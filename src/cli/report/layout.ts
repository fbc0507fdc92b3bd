import {
  type AgentReport,
  APPROVERS,
  type ConformanceReport,
  type MethodResult,
  type Status,
} from "../../model/answers/report.js";
import { breakdown, counted, grouped } from "../output.js";
import { percent as anyPercent } from "../query/table.js";

// What a report says, in the order that it says it. The text and the page both show this.

export type Tone = "good" | "bad" | "partial" | "quiet";
export interface Cell {
  text: string;
  tone?: Tone;
}

export interface Grid {
  title: string;
  /** A heading that starts with `>` is of a column of numbers. */
  columns: string[];
  rows: { cells: Cell[]; isHeading?: boolean }[];
  note: string;
}

const cell = (text: string, tone?: Tone): Cell => ({ text, tone });
const amount = (count: number, tone?: Tone) => cell(grouped(count), count === 0 ? "quiet" : tone);
const NONE = cell("-", "quiet");

/** One unsigned step in a million must not be rounded away. */
const percent = (share: number | null) =>
  share !== null && share < 1 && share > 0.9999 ? ">99.99%" : (anyPercent(share) ?? "-");

const STATUSES: Record<Status, Cell> = {
  met: cell("met", "good"),
  partly_observed: cell("partly observed", "partial"),
  not_observable: cell("not observable", "quiet"),
  not_applicable: cell("not applicable", "quiet"),
  not_met: cell("not met", "bad"),
};

export const nameOf = ({ agent_id }: AgentReport): string => agent_id ?? "(no agent id)";

function periodOf({ since, until }: ConformanceReport): string {
  if (since === null) return until === null ? "All stored records" : `Before ${until}`;
  return until === null ? `From ${since}` : `From ${since} to ${until}`;
}

export const aboutOf = (report: ConformanceReport): [name: string, value: string][] => [
  ["Period", periodOf(report)],
  ["Generated", `${report.generated_at}, by ${report.generator}`],
  [
    "Left out",
    `${counted(report.rejected_requests, "request")} refused before trust; ${counted(report.erased_sessions, "erased session")}`,
  ],
];

export const titleOf = ({ acs_release }: ConformanceReport): string => `ACS ${acs_release} coverage report`;

export const LEGEND = [
  "Met: seen to hold in every session that calls for it. Not met: seen to fail in at least one.",
  "Not observable: the traffic cannot show it. Partly observed: nothing failed, and not all could be seen.",
];

/** With no totals from any session, the lack of a recorded failure says nothing. */
const isUnmeasurable = ({ failures, sessions, unmeasurable_sessions }: AgentReport) =>
  failures === 0 && unmeasurable_sessions === sessions;

export function overviewOf({ agents }: ConformanceReport): Grid {
  const rows = agents.map((agent) => {
    const unmet = agent.profiles.filter(({ status }) => status === "not_met").map(({ profile }) => profile);
    return {
      cells: [
        cell(nameOf(agent)),
        amount(agent.sessions),
        amount(agent.verdicts.verified),
        amount(agent.verdicts.broken, "bad"),
        amount(agent.steps),
        cell(percent(agent.signatures.signed_share)),
        isUnmeasurable(agent) ? cell("unknown", "quiet") : cell(percent(agent.rate)),
        isUnmeasurable(agent)
          ? cell("unknown", "quiet")
          : cell(percent(agent.bypass_rate), agent.failed_open > 0 ? "bad" : undefined),
        unmet.length > 0 ? cell(unmet.join(", "), "bad") : NONE,
      ],
    };
  });
  const columns = [
    "Agent",
    ">Sessions",
    ">Verified",
    ">Broken",
    ">Steps",
    ">Signed",
    ">Failed",
    ">Bypassed",
    "Profiles not met",
  ];
  return {
    title: "Agents",
    columns,
    rows,
    note: "Failed and bypassed steps are lower bounds, and unknown if no session reported its totals.",
  };
}

const atLeast = (count: number, share: number | null) =>
  count === 0 ? "none recorded" : `at least ${grouped(count)} (${percent(share)})`;

export function factsOf(agent: AgentReport): [name: string, value: string][] {
  const { signed_share, valid_share, algorithms, ...signatures } = agent.signatures;
  const { fail_open, fail_closed, unstated } = agent.posture;
  const unknown = `${counted(agent.unmeasurable_sessions, "session")} unmeasurable (no totals reported)`;
  const signed = `${percent(signed_share)} signed, ${percent(valid_share)} checked and valid (${breakdown(signatures)})`;
  return [
    ["Sessions", `${grouped(agent.sessions)}, of which ${grouped(agent.handshakes)} with a handshake`],
    ["Chain verdicts", breakdown(agent.verdicts)],
    ["Posture", breakdown({ "fail-open": fail_open, "fail-closed": fail_closed, "not stated": unstated })],
    [
      "Steps",
      `${grouped(agent.steps)}, of which ${grouped(agent.violated)} violated and ${grouped(agent.ungoverned)} ungoverned`,
    ],
    ["Signatures", signed_share === null ? "no step's messages were recorded" : signed],
    ["Algorithms", algorithms.join(", ") || "none seen"],
    ["Failures", `${atLeast(agent.failures, agent.rate)}${agent.unmeasurable_sessions > 0 ? `; ${unknown}` : ""}`],
    ["Failed open", atLeast(agent.failed_open, agent.bypass_rate)],
  ];
}

function profilesOf({ profiles }: AgentReport): Grid {
  const rows = profiles.flatMap(({ profile, offered, accepted, status, requirements }) => [
    {
      isHeading: true,
      cells: [
        cell(`${profile} (offered ${grouped(offered)}, accepted ${grouped(accepted)})`),
        status === null ? cell("not accepted", "quiet") : STATUSES[status],
        ...Array.from({ length: 4 }, () => cell("")),
      ],
    },
    ...requirements.map((one) => ({
      cells: [
        cell(one.says),
        STATUSES[one.status],
        amount(one.met),
        amount(one.not_met, "bad"),
        amount(one.not_observable),
        amount(one.not_applicable),
      ],
    })),
  ]);
  const columns = ["Profile and requirement", "Status", ">Met", ">Not met", ">Not observable", ">N/A"];
  return {
    title: "Profiles",
    columns,
    rows,
    note: "Figures count sessions. acs-core is mandatory, so every session is judged by it.",
  };
}

function examplesOf({ profiles }: AgentReport): Grid {
  const rows = profiles.flatMap(({ profile, requirements }) =>
    requirements.flatMap(({ name, examples }) =>
      examples.map((id, index) => ({ cells: [cell(index === 0 ? `${profile}: ${name}` : ""), cell(id)] })),
    ),
  );
  return { title: "Sessions to look at", columns: ["Requirement not met", "Session"], rows, note: "" };
}

function methodRow(
  { method, implemented, evaluated, observed, timeouts, timeout_ms, latency }: MethodResult,
  handshakes: number,
) {
  const { min = Number.POSITIVE_INFINITY, max } = timeout_ms ?? {};
  const listed = (sessions: number) => {
    if (handshakes === 0) return NONE;
    const tone = observed > 0 && sessions < handshakes ? "partial" : sessions === 0 ? "quiet" : undefined;
    return cell(
      sessions === handshakes ? "yes" : sessions === 0 ? "no" : `${grouped(sessions)} of ${grouped(handshakes)}`,
      tone,
    );
  };
  const took = (value: number | null) =>
    value === null ? NONE : cell(grouped(value), value > min ? "bad" : undefined);
  return {
    cells: [
      cell(method ?? "(not named)"),
      listed(implemented),
      listed(evaluated),
      amount(observed),
      ...[latency.p50, latency.p95, latency.p99, latency.max].map(took),
      max === undefined ? NONE : cell(min === max ? grouped(max) : `${grouped(min)}-${grouped(max)}`),
      amount(timeouts, "bad"),
    ],
  };
}

const methodsOf = ({ methods, methods_omitted: omitted, handshakes }: AgentReport): Grid => ({
  title: "Hooks and Guardian latency",
  columns: [
    "Method",
    "Implemented",
    "Evaluated",
    ">Observed",
    ">p50",
    ">p95",
    ">p99",
    ">Max",
    ">Timeout",
    ">Timed out",
  ],
  rows: methods.map((method) => methodRow(method, handshakes)),
  note: `Times are in milliseconds, as the Guardian states them.${omitted > 0 ? ` ${counted(omitted, "more method")} not shown.` : ""}`,
});

function approvalsOf({ approvals }: AgentReport): Grid {
  const rows = APPROVERS.filter((type) => type !== "unstated" || approvals[type].asked > 0).map((type) => {
    const { asked, granted, refused, unresolved } = approvals[type];
    return { cells: [cell(type), ...[asked, granted, refused, unresolved].map((count) => amount(count))] };
  });
  const columns = ["Approver", ">Asked", ">Granted", ">Refused", ">No answer recorded"];
  return { title: "Approvals", columns, rows, note: "" };
}

export const gridsOf = (agent: AgentReport): Grid[] =>
  [profilesOf, examplesOf, methodsOf, approvalsOf].map((grid) => grid(agent)).filter(({ rows }) => rows.length > 0);
