import type { JsonObject } from "../acs/json.js";
import { parseStrict } from "../acs/strict-json.js";
import type { PlantedIncident } from "./incidents.js";
import { type Settings, type SimulateOptions, settle } from "./options.js";
import { planSessions } from "./plan.js";
import { type Emission, playSession } from "./session.js";

export { INCIDENT_NAMES, type IncidentName, type PlantedIncident } from "./incidents.js";
export { ENTRY_STYLES, FORMATS, plantable, type SimulateOptions } from "./options.js";

export interface SimulatedLine {
  sessionId: string;
  text: string;
}

/** How much simulated time is put in order at once. */
const WINDOW_MS = 250;
const START_SPACING_MS = 7;

/** Synthetic traffic in order of time. The same options give the same bytes. Bad options throw before any line. */
export const simulate = (options: SimulateOptions): Generator<SimulatedLine, void> => interleave(settle(options));

function* interleave(settings: Settings): Generator<SimulatedLine, void> {
  const plans = planSessions(settings);

  // A lane plays one session after another, for as long as any are left.
  function* lane(startTime: number): Generator<Emission, void> {
    let now = startTime;
    for (let plan = plans.next(); !plan.done; plan = plans.next()) {
      for (const emission of playSession(plan.value, settings, now)) {
        now = emission.at;
        yield emission;
      }
    }
  }

  const length = Math.min(settings.concurrency, settings.sessions);
  const spacing = Math.max(START_SPACING_MS, (settings.spread * 60_000) / length);
  let lanes = Array.from({ length }, (_, index) => {
    const emissions = lane(settings.startTime + Math.floor(index * spacing));
    return { emissions, next: emissions.next() };
  });
  while (lanes.length > 0) {
    const earliest = lanes.reduce((least, { next }) => Math.min(least, next.value?.at ?? least), Number.MAX_VALUE);
    const until = earliest + WINDOW_MS;
    const due: Emission[] = [];
    for (const lane of lanes) {
      for (; !lane.next.done && lane.next.value.at <= until; lane.next = lane.emissions.next())
        due.push(lane.next.value);
    }
    lanes = lanes.filter(({ next }) => !next.done);
    for (const { sessionId, lines } of due.sort((left, right) => left.at - right.at)) {
      for (const text of lines) yield { sessionId, text };
    }
  }
}

export interface SimulatedSession {
  sessionId: string;
  lines: string[];
  /** The lines that are JSON, each parsed afresh, so that a test can edit one and no other. */
  records: JsonObject[];
  incident?: PlantedIncident;
}

/** The same traffic as `simulate`, held in memory by session, in order of each session's first line. */
export function simulateSessions(options: SimulateOptions): SimulatedSession[] {
  const sessions = new Map<string, SimulatedSession>();
  const incidents = new Map<string, PlantedIncident>();
  const onIncident = (incident: PlantedIncident) => {
    incidents.set(incident.sessionId, incident);
    options.onIncident?.(incident);
  };
  for (const { sessionId, text } of simulate({ ...options, onIncident })) {
    const session = sessions.get(sessionId) ?? { sessionId, lines: [], records: [] };
    sessions.set(sessionId, session);
    session.lines.push(text);
    const parsed = parseStrict(Buffer.from(text));
    if ("value" in parsed) session.records.push(parsed.value as JsonObject);
  }
  return [...sessions.values()].map((session) => ({ ...session, incident: incidents.get(session.sessionId) }));
}
