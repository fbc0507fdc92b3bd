import { INCIDENT_NAMES, type PlantedIncident, type SimulateOptions, simulate } from "../simulate/traffic.js";

const MINUTE_MS = 60_000;

/** A day's background, a busy evening, and two spells in which the Guardian is down. Times are in minutes. */
const WAVES = [
  {
    ago: 23 * 60,
    spread: 23 * 60,
    concurrency: 48,
    sessions: 56,
    steps: 1600,
    failureRate: 0.004,
    plant: INCIDENT_NAMES,
  },
  { ago: 7 * 60, spread: 7 * 60, concurrency: 7, sessions: 8, steps: 500, failureRate: 0.004 },
  { ago: 15 * 60, sessions: 3, steps: 120, outage: [0.1, 4], hosts: 1 },
  { ago: 3 * 60, sessions: 10, steps: 400, outage: [0.1, 9], hosts: 2 },
  { ago: 20, spread: 15, sessions: 3, steps: 90 },
] satisfies (SimulateOptions & { ago: number })[];

/** The one rule that raises nothing until it is told what is sensitive. */
export const DEMO_RULES = {
  rule_of_two: {
    untrusted_origins: ["retrieved", "external"],
    sensitive_capabilities: ["secrets.*"],
    outward_capabilities: ["network.egress", "messaging.*"],
  },
};

/** The day that ends `now`, with every kind of incident once. */
export function demoTraffic(key: SimulateOptions["key"], seed: string, now: number) {
  const planted: PlantedIncident[] = [];
  const lines = WAVES.flatMap(({ ago, ...wave }, index) => {
    const traffic = simulate({
      hosts: 5,
      ...wave,
      key,
      seed: `${seed}/${index}`,
      startTime: now - ago * MINUTE_MS,
      onIncident: (incident) => planted.push(incident),
    });
    return Array.from(traffic, ({ text }) => text);
  });
  return { lines, planted };
}
