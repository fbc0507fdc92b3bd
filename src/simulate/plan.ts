import { type IncidentName, MOST_INCIDENT_STEPS } from "./incidents.js";
import { Random } from "./random.js";

/** sessionStart and sessionEnd. */
const LEAST_SESSION_STEPS = 2;
/** A turn that holds an incident or a subagent: its start, a message, those steps, and its end. */
export const EPISODE_STEPS = 3 + MOST_INCIDENT_STEPS;
const SUBAGENT_SHARE = 0.12;

export interface SessionPlan {
  index: number;
  seed: string;
  steps: number;
  incident?: IncidentName;
  subagent?: SessionPlan;
}

export const leastSteps = (sessions: number, incidents: number): number =>
  sessions * LEAST_SESSION_STEPS + incidents * EPISODE_STEPS;

interface Totals {
  seed: number | string;
  sessions: number;
  steps: number;
  plant: readonly IncidentName[];
}

/** Shares out the steps and the incidents, one top-level session at a time, so that the totals come out exactly. */
export function* planSessions({ seed, sessions, steps, plant }: Totals): Generator<SessionPlan, void> {
  const random = new Random(`${seed}/plan`);
  const incidents = [...plant];
  let sessionsLeft = sessions;
  let spareSteps = steps - leastSteps(sessions, incidents.length);

  const next = (incident?: IncidentName): SessionPlan => {
    const share = Math.round((spareSteps / sessionsLeft) * (0.4 + 1.2 * random.fraction()));
    const extra = sessionsLeft === 1 ? spareSteps : Math.min(share, spareSteps);
    spareSteps -= extra;
    const index = sessions - sessionsLeft--;
    return { index, seed: `${seed}/${index}`, steps: leastSteps(1, incident === undefined ? 0 : 1) + extra, incident };
  };

  while (sessionsLeft > 0) {
    const plan = next(random.chance(incidents.length / sessionsLeft) ? incidents.shift() : undefined);
    const hasRoom = plan.steps >= LEAST_SESSION_STEPS + EPISODE_STEPS && sessionsLeft > incidents.length;
    if (plan.incident === undefined && hasRoom && random.chance(SUBAGENT_SHARE)) plan.subagent = next();
    yield plan;
  }
}
