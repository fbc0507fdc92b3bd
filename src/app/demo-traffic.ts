import { INCIDENT_NAMES, type PlantedIncident, type SimulateOptions, simulate } from "../simulate/traffic.js";

const MINUTE_MS = 60_000;

/** A day's background, a busy afternoon, and two spells in which the Guardian is down. Times are in minutes. */
const WAVES = [
  { ago: 23 * 60, spread: 22.5 * 60, sessions: 56, steps: 1700, failureRate: 0.004, plant: INCIDENT_NAMES },
  { ago: 8 * 60, spread: 7 * 60, sessions: 8, steps: 700, failureRate: 0.004 },
  { ago: 15 * 60, spread: 6, sessions: 3, steps: 90, outage: [1, 6], hosts: 1 },
  { ago: 3 * 60, spread: 20, sessions: 12, steps: 420, outage: [4, 14], hosts: 2 },
] satisfies (SimulateOptions & { ago: number })[];

/** The one rule that raises nothing until it is told what is sensitive. */
export const DEMO_RULES = {
  rule_of_two: {
    untrusted_origins: ["retrieved", "external"],
    sensitive_tools: ["read_customer_record"],
    outward_tools: ["send_email"],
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
