import type { Event, Finding, FindingEvent } from "../model/event.js";
import { isStanding } from "../model/standing.js";

/** How many sessions have a standing finding, and how often it has been exported. */
export interface Standing {
  sessions: number;
  changes: number;
}

export const isStandingEvent = (event: Event): event is FindingEvent =>
  event.kind === "finding" && isStanding(event.finding.episode);

export const standingName = ({ rule, episode }: Pick<Finding, "rule" | "episode">): string => `${rule}:${episode}`;

/** Counts one session's change. Only the first session to show the finding, and the last to lose it, are exported. */
export function exportStanding(standing: Standing, event: FindingEvent): FindingEvent | undefined {
  if (event.change === "updated") return undefined;
  standing.sessions += event.change === "raised" ? 1 : -1;
  if (standing.sessions !== (event.change === "raised" ? 1 : 0)) return undefined;
  return { ...event, key: `finding:${standingName(event.finding)}:${++standing.changes}` };
}
