import { HELLO } from "../../acs/protocol.js";
import { AgentTally } from "../../audit/agent-tally.js";
import { METHODS } from "../../audit/name-sets.js";
import {
  type AskCount,
  activeSessions,
  askCounts,
  type MethodCounts,
  type MethodLatency,
  methodCounts,
  methodLatencies,
  uncounted,
} from "../../ledger/query/report.js";
import { PRODUCT } from "../../map/tables.js";
import {
  ACS_RELEASE,
  type AgentReport,
  APPROVERS,
  type ConformanceReport,
  type MethodResult,
  reportQuery,
} from "../../model/answers/report.js";
import { parsePeriod } from "../../model/period.js";
import { VERDICTS } from "../../model/verdict.js";
import { query } from "./ask.js";
import { forEvery, shareOf, sumOf, withRates } from "./figures.js";

const MAX_METHODS = 200;
const UNMEASURED = { measured: 0, p50: null, p95: null, p99: null, max: null };

const NOTICE =
  `This report is evidence, not a certificate. It compares what agents and Guardians claimed with the records that ` +
  `were received, under ACS ${ACS_RELEASE}, and cannot speak for what was never recorded.`;

class Agent {
  readonly tally = new AgentTally();
  readonly verdicts = forEvery(VERDICTS, () => 0);
  readonly counts = new Map<string | null, MethodCounts>();
  readonly latencies = new Map<string | null, MethodLatency>();
  readonly asks: AskCount[] = [];
  sessions = 0;
  unmeasurable = 0;
}

export const getReport = query(reportQuery, async (sql, input): Promise<ConformanceReport> => {
  const now = Date.now();
  const scope = { ...parsePeriod(input, now), agent: input.agent };
  const agents = new Map<string | null, Agent>();
  const agentOf = ({ agent_id: id }: { agent_id: string | null }) => {
    const agent = agents.get(id) ?? new Agent();
    agents.set(id, agent);
    return agent;
  };
  for await (const row of activeSessions(sql, scope)) {
    const agent = agentOf(row);
    agent.tally.add(row.session);
    agent.sessions++;
    agent.verdicts[row.verdict]++;
    if (!row.measurable) agent.unmeasurable++;
  }
  for (const row of await methodCounts(sql, scope)) agentOf(row).counts.set(row.method, row);
  for (const row of await methodLatencies(sql, scope)) agentOf(row).latencies.set(row.method, row);
  for (const row of await askCounts(sql, scope)) agentOf(row).asks.push(row);

  const instant = (time?: number) => (time === undefined ? null : new Date(time).toISOString());
  return {
    acs_release: ACS_RELEASE,
    notice: NOTICE,
    generator: `${PRODUCT.name} ${PRODUCT.version}`,
    generated_at: new Date(now).toISOString(),
    since: instant(scope.since),
    until: instant(scope.until),
    ...(await uncounted(sql, scope)),
    agents: [...agents].sort(([a], [b]) => byName(a, b)).map(([id, agent]) => agentReport(id, agent)),
  };
});

const byName = (a: string | null, b: string | null) => (b === null || (a !== null && a < b) ? -1 : 1);

function agentReport(agent_id: string | null, agent: Agent): AgentReport {
  const rows = [...agent.counts.values()];
  const { algorithms, handshakes, posture, profiles } = agent.tally.result;
  const signatures = forEvery(["valid", "unchecked", "invalid", "missing"], (name) => sumOf(rows, name));
  const { valid, unchecked, invalid, missing } = signatures;
  const recorded = valid + unchecked + invalid + missing;
  const counts = ["steps", "failures", "failed_open", "failed_closed", "violated", "ungoverned"] as const;
  return {
    agent_id,
    sessions: agent.sessions,
    handshakes,
    unmeasurable_sessions: agent.unmeasurable,
    verdicts: agent.verdicts,
    posture,
    ...withRates(forEvery(counts, (name) => sumOf(rows, name))),
    signatures: {
      ...signatures,
      signed_share: shareOf(valid + unchecked, recorded),
      valid_share: shareOf(valid, recorded),
      algorithms,
    },
    approvals: forEvery(APPROVERS, (type) =>
      approvalsOf(agent.asks.filter(({ approver }) => (approver ?? "unstated") === type)),
    ),
    profiles,
    ...methodsOf(agent),
  };
}

function approvalsOf(rows: AskCount[]) {
  const ending = (end: AskCount["approval"]) =>
    sumOf(
      rows.filter(({ approval }) => approval === end),
      "asks",
    );
  return {
    asked: sumOf(rows, "asks"),
    granted: ending("granted"),
    refused: ending("refused"),
    unresolved: ending(null),
  };
}

function methodsOf({ counts, latencies, tally }: Agent): Pick<AgentReport, "methods" | "methods_omitted"> {
  const observed = (method: string | null) => counts.get(method)?.observed ?? 0;
  const rank = (method: string | null) => METHODS.known.indexOf(method ?? "") + 1 || METHODS.known.length + 1;
  // The handshake is no hook: it has its own figure, and no handshake lists it.
  const names = [...new Set([...counts.keys(), ...tally.listed])].filter((method) => method !== HELLO);
  const shown = names.sort((a, b) => observed(b) - observed(a) || byName(a, b)).slice(0, MAX_METHODS);
  const methods = shown
    .sort((a, b) => rank(a) - rank(b) || byName(a, b))
    .map((method): MethodResult => {
      const { measured, p50, p95, p99, max } = latencies.get(method) ?? UNMEASURED;
      const timeouts = counts.get(method)?.timeouts ?? 0;
      return {
        method,
        ...tally.claimsOn(method),
        observed: observed(method),
        timeouts,
        latency: { measured, p50, p95, p99, max },
      };
    });
  return { methods, methods_omitted: names.length - methods.length };
}
