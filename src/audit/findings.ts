import { type Finding, type FindingEvent, SEVERITIES, type Severity } from "../model/event.js";
import type { RaisedFinding } from "../model/session.js";
import { RULES } from "./rules/index.js";
import type { Rule, Sighting } from "./rules/rule.js";
import type { Workbench } from "./workbench.js";

/** Says whether a change that has waited may leave now. */
type IsDue = (raised: RaisedFinding) => boolean;

/**
 * Exports what the rules now see differently. A finding that is new, retracted or more severe leaves at once. Any other
 * change waits until it is due, so that a fault on every step does not flood the SIEM.
 */
export function review(bench: Workbench, isDue?: IsDue): void {
  const { session } = bench;
  if (!bench.take) return;
  session.provisionalSince = undefined;
  for (const rule of RULES) {
    if (bench.rules[rule.name]?.enabled === false) continue;
    const sightings = rule.review(session);
    if (sightings) for (const sighting of sightings) weigh(bench, rule, sighting, isDue);
    for (const raised of session.findings) {
      const { finding, retracted } = raised;
      const gone = finding.rule === rule.name && !sightings?.some(({ episode }) => episode === finding.episode);
      if (gone && !retracted) publish(bench, raised, finding, "retracted");
    }
  }
}

function weigh(bench: Workbench, rule: Rule, sighting: Sighting, isDue: IsDue | undefined): void {
  const { session } = bench;
  const { episode, description, requestId, count, time, asSevereAs = rule, provisionalSince = 0 } = sighting;
  let raised = session.findings.find(({ finding }) => finding.rule === rule.name && finding.episode === episode);
  if ((!raised || raised.retracted) && provisionalSince > session.settledAt) {
    session.provisionalSince = Math.min(session.provisionalSince ?? session.touchedAt, provisionalSince);
    return;
  }
  const [own, other] = [severityOf(bench, rule), severityOf(bench, asSevereAs)];
  const { name, title, advice } = rule;
  const severity = isAbove(other, own) ? other : own;
  const finding: Finding = { rule: name, severity, title, advice, episode, description, requestId, count, time };
  if (!raised) {
    raised = { finding, version: 0, retracted: true };
    session.findings.push(raised);
  }
  if (raised.retracted) publish(bench, raised, finding, "raised");
  else if (isCurrent(raised.finding, finding)) raised.staleSince = undefined;
  else {
    raised.staleSince ??= session.touchedAt;
    if (isAbove(severity, raised.finding.severity) || isDue?.(raised)) publish(bench, raised, finding, "updated");
  }
}

const severityOf = ({ rules }: Workbench, { name, severity }: Rule) => rules[name]?.severity ?? severity;
const isAbove = (a: Severity, b: Severity) => a !== b && SEVERITIES.indexOf(a) > SEVERITIES.indexOf(b);

const isCurrent = (a: Finding, b: Finding) =>
  a.count === b.count &&
  a.requestId === b.requestId &&
  a.severity === b.severity &&
  a.description === b.description &&
  // A finding that names no step takes its time from the session, which moves.
  (a.time === b.time || a.requestId === undefined);

function publish(
  { session, emit }: Workbench,
  raised: RaisedFinding,
  finding: Finding,
  change: FindingEvent["change"],
) {
  const escalated = (change === "updated" && isAbove(finding.severity, raised.finding.severity)) || undefined;
  raised.finding = finding;
  raised.retracted = change === "retracted" || undefined;
  raised.staleSince = undefined;
  const key = `finding:${finding.rule}:${finding.episode}:${++raised.version}`;
  emit({
    kind: "finding",
    key,
    sessionId: session.id,
    agentId: session.agentId,
    time: finding.time,
    change,
    escalated,
    finding,
  });
}
