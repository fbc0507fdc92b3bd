import { extended } from "../acs/json.js";
import type { ContentRule } from "../map/content.js";
import { toOcsf } from "../map/ocsf.js";
import type { OcsfEvent } from "../map/ocsf-base.js";
import { isAboutRejection } from "../map/rejection.js";
import { type Event, ROOT_SPAN, SEVERITIES, type SessionEvent } from "../model/event.js";
import { matchesAny } from "../model/patterns.js";
import type { FilterSettings } from "./settings.js";
import type { Sink } from "./sink.js";

/** What a sink is offered, whatever its backend. */
export interface SinkPolicy {
  filter?: Filter;
  content?: ContentRule;
  /** A sink that the ledger has not met starts after the last event, and not at the first. */
  startsNow?: boolean;
}

/** With no policy, a sink takes every event and no content. */
export type ConfiguredSink = Sink & { policy?: SinkPolicy };

/** The event as the sink may see it, or undefined if nothing of it passes. */
export type Filter = (event: Event) => Event | undefined;

/** The rules that say that evidence is wrong or missing. */
const BREAKS = ["chain_broken", "signature_invalid", "head_conflict", "source_gap"];

type Matcher = (value: string) => boolean;

const matcher = (patterns: string[] | undefined): Matcher | undefined =>
  patterns && ((value) => matchesAny(patterns, value));

/** Says that something went wrong. Unlike routine events, it passes a condition on a property that it lacks. */
const isAlarm = ({ metadata: { event_code: code }, is_alert: alert }: OcsfEvent) =>
  code === "finding" || code === "failure" || (code !== "decision" && alert === true);

export function compileFilter(settings: FilterSettings): Filter {
  const [disposition, method, agent, host] = [settings.disposition, settings.method, settings.agent, settings.host].map(
    matcher,
  );
  const leastSeverity = SEVERITIES.indexOf(settings.severity ?? "informational") + 1;
  const always = new Set(settings.always);
  const thinsSessions = Boolean(disposition ?? method) || leastSeverity > 1 || settings.findings_only;

  const meets = (matches: Matcher | undefined, value: unknown, ifLacking: boolean) =>
    matches === undefined || (typeof value === "string" ? matches(value) : ifLacking);

  function isInScope(event: SessionEvent, ifLacking: boolean): boolean {
    // Anyone can send a rejected request under any agent's name.
    const agentId = isAboutRejection(event) ? undefined : event.agentId;
    return meets(agent, agentId, ifLacking) && meets(host, event.source?.host, ifLacking);
  }

  function isVital(event: SessionEvent): boolean {
    if (event.kind === "finding") return BREAKS.includes(event.finding.rule) && always.has("broken_chains");
    return event.kind === "failure" && always.has("failures");
  }

  function passes(event: SessionEvent, ocsf: OcsfEvent): boolean {
    const alarm = isAlarm(ocsf);
    if (!isInScope(event, alarm)) return false;
    if (isVital(event)) return true;
    const acs = ocsf.unmapped?.acs;
    return (
      (alarm || !settings.findings_only) &&
      ocsf.severity_id >= leastSeverity &&
      meets(disposition, acs?.decision, alarm) &&
      meets(method, acs?.method, alarm)
    );
  }

  /** For a span with no OCSF event that passed. */
  function needsSpan(event: SessionEvent): boolean {
    const carriesFailure = "failures" in event && Boolean(event.failures?.length);
    const holdsTree = event.kind === "closed" || event.kind === "spawned";
    const wanted =
      (carriesFailure && (always.has("failures") || !thinsSessions)) || (holdsTree && !settings.findings_only);
    return wanted && isInScope(event, true);
  }

  return (event) => {
    if (event.kind === "checkpoint") return always.has("checkpoints") ? event : undefined;
    if (event.kind === "notice") return event;
    // Judged on the mapping's own output, so that a filter and a search in the SIEM cannot disagree.
    const parts = toOcsf(event, { allowClass: 6002 });
    const dropped = parts.filter((ocsf) => !passes(event, ocsf));
    if (dropped.length === parts.length && !needsSpan(event)) return undefined;
    const seen = extended(event, { view: { withoutCodes: dropped.map(({ metadata }) => metadata.event_code) } });
    // The step's span, which left earlier, may have been filtered out.
    if (thinsSessions && (seen.kind === "answer" || seen.kind === "failure") && seen.place) {
      seen.place = { name: seen.place.name, parent: ROOT_SPAN };
    }
    return seen;
  };
}
