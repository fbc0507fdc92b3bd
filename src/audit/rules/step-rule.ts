import type { Attempt, Pair, StepRow } from "../../model/pair.js";
import type { Session } from "../../model/session.js";
import { standingEpisode } from "../../model/standing.js";
import { isAccepted } from "../outcome.js";
import type { Rule, Sighting } from "./rule.js";

export const WHOLE_SESSION = "session";

/** The Guardian took the request, and nothing shows that its record was altered. */
export const isTrusted = (attempt: Attempt): boolean => attempt.signature !== "invalid" && isAccepted(attempt);

/** A sentence about one, or the count and the rest of a sentence about many. */
export const worded = (count: number, one: string, many: string): string => (count === 1 ? one : `${count} ${many}`);

/** A tally as a sighting, if it counts anything. */
export function sightingOf(session: Session, key: string, describe: (count: number) => string): Sighting | undefined {
  const tally = session.tallies?.[key];
  if (!tally) return undefined;
  const { requestId, time = session.touchedAt } = tally.samples[0] ?? {};
  return { episode: WHOLE_SESSION, description: describe(tally.count), requestId, count: tally.count, time };
}

/** Makes a tally's sighting wait for late records. */
export function provisional(session: Session, key: string, sighting: Sighting | undefined): Sighting[] | undefined {
  if (sighting) sighting.provisionalSince = session.tallies?.[key]?.samples[0]?.since ?? Number.POSITIVE_INFINITY;
  return sighting && [sighting];
}

/**
 * Adds the worst of a sighting's steps, if there are any, which make it as severe as another rule. Their description
 * is the start of a sentence that ends in "it" or "2 of them".
 */
export function withWorst(all: Sighting | undefined, worst: Sighting | undefined, asSevereAs: Rule) {
  if (!all || !worst) return all && [all];
  const first =
    worst.requestId === undefined ? "" : `, ${worst.count > 1 ? "starting with " : ""}request ${worst.requestId}`;
  const which = all.count === 1 ? "it" : `${worst.count} of them${first}`;
  return [{ ...all, description: `${all.description} ${worst.description} ${which}.`, asSevereAs }];
}

type StepRule = Omit<Rule, "count" | "review"> & {
  applies(pair: Pair, session: Session): boolean | number;
  describe(count: number): string;
  /** A late record can still explain it. */
  waits?: true;
};

/** A rule about single steps. All that it counts in a session make one finding, so it cannot flood a SIEM. */
export const stepRule = ({ applies, describe, waits, ...rule }: StepRule): Rule => ({
  ...rule,
  count(pair, session) {
    const count = Number(applies(pair, session));
    return count > 0 ? { [rule.name]: count } : undefined;
  },
  review(session) {
    const sighting = sightingOf(session, rule.name, describe);
    return waits ? provisional(session, rule.name, sighting) : sighting && [sighting];
  },
});

type StandingRule = Omit<Rule, "count" | "review"> & {
  /** The step that shows the condition, at a time that can be believed. */
  shownBy(pair: Pair, session: Session): Pick<StepRow, "time" | "host" | "agentId"> | undefined;
  /** `where` names the host and the day. */
  describe(where: string): string;
};

/** A rule about a host's set-up, which every session there would show. It makes one finding for each host and day. */
export const standingRule = ({ shownBy, describe, ...rule }: StandingRule): Rule => ({
  ...rule,
  count(pair, session) {
    const step = shownBy(pair, session);
    return step && { [`${rule.name}:${standingEpisode(step.time, step.host ?? step.agentId ?? "unknown")}`]: 1 };
  },
  review(session) {
    let sightings: Sighting[] | undefined;
    for (const key in session.tallies) {
      if (!key.startsWith(`${rule.name}:`)) continue;
      const episode = key.slice(rule.name.length + 1);
      const [, day, ...host] = episode.split(":");
      // The handshake, which sets what is allowed, may still be on its way.
      const seen = sightingOf(session, key, () => describe(`${host.join(":")} on ${day}`));
      sightings ??= [];
      sightings.push(...(provisional(session, key, seen && { ...seen, episode }) ?? []));
    }
    return sightings;
  },
});
