import type { Finding, FindingEvent } from "../model/event.js";
import type { RaisedFinding } from "../model/session.js";
import { RULES } from "./rules/index.js";
import type { Workbench } from "./workbench.js";

/**
 * Exports what the rules now see differently. A new or retracted finding leaves at once. A changed count waits until
 * it has been stale since `staleBefore`, so that a session with a fault on every step does not flood the SIEM.
 */
export function review(bench: Workbench, staleBefore = -1): void {
  const { session } = bench;
  for (const { name: rule, severity, title, advice, review: look } of RULES) {
    const sightings = look(session);
    for (const sighting of sightings) {
      const finding: Finding = { rule, severity, title, advice, ...sighting };
      let raised = session.findings.find((known) => isSame(known.finding, finding));
      if (!raised) {
        raised = { finding, version: 0, retracted: true };
        session.findings.push(raised);
      }
      if (raised.retracted) publish(bench, raised, finding, "raised");
      else if (isCurrent(raised.finding, finding)) raised.staleSince = undefined;
      else {
        raised.staleSince ??= session.touchedAt;
        if (raised.staleSince <= staleBefore) publish(bench, raised, finding, "updated");
      }
    }
    for (const raised of session.findings) {
      const { finding, retracted } = raised;
      const gone = finding.rule === rule && !sightings.some(({ episode }) => episode === finding.episode);
      if (gone && !retracted) publish(bench, raised, finding, "retracted");
    }
  }
}

const isSame = (a: Finding, b: Finding) => a.rule === b.rule && a.episode === b.episode;
const isCurrent = (a: Finding, b: Finding) =>
  a.count === b.count && a.requestId === b.requestId && a.description === b.description;

function publish(
  { session, emit }: Workbench,
  raised: RaisedFinding,
  finding: Finding,
  change: FindingEvent["change"],
) {
  raised.finding = finding;
  raised.retracted = change === "retracted" || undefined;
  raised.staleSince = undefined;
  const key = `finding:${finding.rule}:${finding.episode}:${++raised.version}`;
  emit({ kind: "finding", key, sessionId: session.id, agentId: session.agentId, time: finding.time, change, finding });
}
