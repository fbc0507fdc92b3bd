import type { Attempt } from "../model/pair.js";

// An answer with no head has no place in a chain, so the streams that recorded it stand in for one.

const MAX_OTHER_STREAMS = 8;

export type Recording = [verdict: string, stream: string | undefined];

export const streamsOf = ({ placeMark, otherStreams = [] }: Attempt) => [placeMark, ...otherStreams];

export function noteStream(attempt: Attempt, stream: string): void {
  const { otherStreams = [] } = attempt;
  if (otherStreams.length < MAX_OTHER_STREAMS) attempt.otherStreams = [...otherStreams, stream];
}

/** Two verdicts on one request contradict each other, unless one stream has both: then it was decided again. */
function contradict(recordings: Recording[]): boolean {
  const streams = new Map<string, Recording[1][]>();
  for (const [verdict, stream] of recordings) streams.set(verdict, [...(streams.get(verdict) ?? []), stream]);
  const lists = [...streams.values()];
  return lists.some((one) => lists.some((other) => !one.some((stream) => other.includes(stream))));
}

/** What one more recording does to a contradiction among the headless attempts at its request. */
export function contradictionBy(added: Recording, headless: Attempt[]): "begins" | "ends" | undefined {
  const known = headless.flatMap((attempt) => {
    const { decision } = attempt;
    return decision ? streamsOf(attempt).map((stream): Recording => [decision, stream]) : [];
  });
  const [before, after] = [contradict(known), contradict([...known, added])];
  if (before === after) return undefined;
  return after ? "begins" : "ends";
}
