import { markOf } from "../model/mark.js";
import type { Attempt } from "../model/pair.js";

// An answer with no head has no place in a chain, so the streams that recorded it stand in for one.

const MAX_OTHER_STREAMS = 8;
const HEAD = "#";

export const headMark = (head: string): string => HEAD + head.slice(0, 20);
export const isHeadMark = (mark: string | undefined): boolean => mark?.startsWith(HEAD) ?? false;

const WITH_ENTRIES = "+";

/** Both parties can write to one stream, and only the Guardian has entries, so such records are counted apart. */
export const streamMark = (stream: string, hasEntries: boolean): string =>
  (hasEntries ? WITH_ENTRIES : "") + markOf(stream);

export type Recorded = Pick<Attempt, "decision" | "placeMark" | "otherStreams">;

/** Empty for an answer with a head. */
export const streamsOf = ({ placeMark, otherStreams = [] }: Recorded): string[] =>
  placeMark === undefined || isHeadMark(placeMark) ? otherStreams : [placeMark, ...otherStreams];

/** The `otherStreams` of an attempt that gets this place, once `stream` has recorded its answer too. */
export function withStream(known: Recorded, placeMark: string | undefined, stream?: string): string[] | undefined {
  const others = [...new Set(streamsOf(known).concat(stream ?? []))].filter((one) => one !== placeMark);
  return others.length > 0 ? others.slice(0, MAX_OTHER_STREAMS) : undefined;
}

/** Two verdicts on one request contradict each other, unless a stream or entries show that it was decided again. */
function contradicts(a: Recorded, b: Recorded): boolean {
  if (!a.decision || !b.decision || a.decision === b.decision) return false;
  if (isHeadMark(a.placeMark) && isHeadMark(b.placeMark)) return false;
  const plainly = (one: Recorded) => streamsOf(one).map((mark) => mark.replace(WITH_ENTRIES, ""));
  const [these, those] = [plainly(a), plainly(b)];
  return these.length > 0 && those.length > 0 && !these.some((stream) => those.includes(stream));
}

/** Compares the attempts at one request, before and after a record. */
export function changeInContradiction(before: Recorded[], after: Recorded[]): "begins" | "ends" | undefined {
  const [was, is] = [before, after].map((all) => all.some((a) => all.some((b) => contradicts(a, b))));
  if (was === is) return undefined;
  return is ? "begins" : "ends";
}
