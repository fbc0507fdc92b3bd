import { UserError } from "../model/errors.js";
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
  /** Each gets a session of its own. */
  plant?: readonly IncidentName[];
  /** Called as each incident is planted. */
  onIncident?: (incident: PlantedIncident) => void;
}

export type Settings = Required<Omit<SimulateOptions, "key" | "onIncident">> &
  Pick<SimulateOptions, "key" | "onIncident">;

const LATEST_START_TIME = Date.UTC(9000, 0);

function demand(condition: boolean, complaint: string): void {
  if (!condition) throw new UserError(complaint);
}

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

  for (const name of plant) {
    demand(INCIDENT_NAMES.includes(name), `Unknown incident "${name}". Choose from: ${INCIDENT_NAMES.join(", ")}.`);
    const { needs }: Incident = INCIDENTS[name];
    demand(needs !== "signatures" || key !== undefined, `${name} needs signed traffic: give an HMAC key.`);
    demand(needs !== "native records" || format === "native", `${name} cannot be shown in a transcript.`);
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
    plant,
    onIncident,
  };
}
