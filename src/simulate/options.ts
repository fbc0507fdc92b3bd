import { UserError } from "../model/errors.js";
import type { Conditions } from "./agent.js";
import type { EntryStyle } from "./guardian-chain.js";
import { INCIDENT_NAMES, INCIDENTS, type Incident, type IncidentName, type PlantedIncident } from "./incidents.js";
import { leastSteps } from "./plan.js";
import type { Format } from "./records.js";
import { DEFAULT_START_TIME, type SigningKey } from "./session-builder.js";

export const FORMATS: readonly Format[] = ["native", "transcript"];
export const ENTRY_STYLES: readonly EntryStyle[] = ["own", "recipe", "none"];

export interface SimulateOptions {
  seed?: number | string;
  /** Subagents' sessions included. */
  sessions: number;
  /** Chained steps in the output. Handshakes, pings, and requests that were never chained are extra. */
  steps: number;
  /** Sessions under way at once, by default all up to 1,000. A subagent takes the place of its waiting parent. */
  concurrency?: number;
  /** Epoch milliseconds. */
  startTime?: number;
  /** Without one, nothing is signed. */
  key?: SigningKey;
  format?: Format;
  /** Always `none` in a transcript. */
  entries?: EntryStyle;
  /** The share of messages, retrievals and tool steps whose decision fails. */
  failureRate?: number;
  /** Adds a rare tail of steps of up to 1 MB. */
  largeSteps?: boolean;
  /** How many hosts the sessions run on. With none, records name no host. */
  hosts?: number;
  /** The first sessions start over this many minutes, and not all at once. */
  spread?: number;
  /** The Guardian cannot be reached: from this many minutes after the start, for this many. Incidents are spared. */
  outage?: [after: number, minutes: number];
  /** Each gets a session of its own. */
  plant?: readonly IncidentName[];
  /** Called as each incident is planted. */
  onIncident?: (incident: PlantedIncident) => void;
}

export type Settings = Required<Omit<SimulateOptions, "key" | "onIncident" | "outage">> &
  Pick<SimulateOptions, "key" | "onIncident"> &
  Pick<Conditions, "outage">;

const LATEST_START_TIME = Date.UTC(9000, 0);
const MAX_MINUTES = 525_600;
const isMinutes = (value: number) => value >= 0 && value <= MAX_MINUTES;

function demand(condition: boolean, complaint: string): void {
  if (!condition) throw new UserError(complaint);
}

type Kind = Pick<SimulateOptions, "key" | "format">;

function obstacleTo(name: IncidentName, { key, format = "native" }: Kind): string | undefined {
  const { needs }: Incident = INCIDENTS[name];
  if (needs === "signatures" && key === undefined) return "needs signed traffic: give an HMAC key";
  return needs === "native records" && format !== "native" ? "cannot be shown in a transcript" : undefined;
}

/** Every incident that this kind of traffic can show. */
export const plantable = (kind: Kind): IncidentName[] => INCIDENT_NAMES.filter((name) => !obstacleTo(name, kind));

/** Fills in the defaults, and refuses what cannot be simulated. */
export function settle(options: SimulateOptions): Settings {
  const { sessions, steps, key, onIncident, seed = 1, startTime = DEFAULT_START_TIME, plant = [] } = options;
  const { concurrency = 1000, format = "native", entries = "own", failureRate = 0, largeSteps = false } = options;
  for (const [name, value] of Object.entries({ sessions, steps, concurrency })) {
    demand(Number.isSafeInteger(value) && value >= 1, `${name} must be a whole number of at least 1.`);
  }
  demand(startTime >= 0 && startTime < LATEST_START_TIME, "The start time must be between the years 1970 and 9000.");
  demand(failureRate >= 0 && failureRate <= 1, "The failure rate must be from 0 to 1.");
  demand(FORMATS.includes(format), `The format must be one of: ${FORMATS.join(", ")}.`);
  demand(ENTRY_STYLES.includes(entries), `entries must be one of: ${ENTRY_STYLES.join(", ")}.`);
  const { hosts = 0, spread = 0, outage } = options;
  demand(Number.isSafeInteger(hosts) && hosts >= 0, "hosts must be a whole number.");
  demand(isMinutes(spread), `spread must be from 0 to ${MAX_MINUTES} minutes.`);
  demand(
    !outage || (outage.length === 2 && outage.every(isMinutes)),
    `An outage is two numbers of minutes, such as 10,60, of at most ${MAX_MINUTES}.`,
  );
  demand(format === "native" || (hosts === 0 && !outage), "Hosts and outages cannot be shown in a transcript.");
  const at = (minutes: number) => Math.floor(startTime + minutes * 60_000);

  for (const name of plant) {
    demand(INCIDENT_NAMES.includes(name), `Unknown incident "${name}". Choose from: ${INCIDENT_NAMES.join(", ")}.`);
    const obstacle = obstacleTo(name, options);
    demand(obstacle === undefined, `${name} ${obstacle}.`);
  }
  demand(plant.length <= sessions, `Each incident needs its own session: ask for at least ${plant.length} sessions.`);
  const least = leastSteps(sessions, plant.length);
  demand(steps >= least, `Too few steps for these sessions: ask for at least ${least}.`);

  return {
    seed,
    sessions,
    steps,
    concurrency,
    startTime: Math.floor(startTime),
    key,
    format,
    entries: format === "transcript" ? "none" : entries,
    failureRate,
    largeSteps,
    hosts,
    spread,
    outage: outage && { from: at(outage[0]), to: at(outage[0] + outage[1]) },
    plant,
    onIncident,
  };
}
