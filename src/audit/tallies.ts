import { extended } from "../acs/json.js";
import type { Sample, Session, Tally } from "../model/session.js";
import { isStanding } from "../model/standing.js";

// A tally's samples are always the earliest that it counts, so the step that a finding names does not depend on order.

const MAX_SAMPLES = 4;
/** A session that lasts for months lets go of its oldest days. Their findings stand. */
const MAX_STANDING = 64;

const episodeOf = (key: string) => key.slice(key.indexOf(":") + 1);
const isBefore = (a: Omit<Sample, "since">, b: Sample) => a.time < b.time || (a.time === b.time && a.mark < b.mark);

/** Changes what one pair, named by the sample's mark, adds to a tally. */
export function recount(
  session: Session,
  key: string,
  sample: Omit<Sample, "since">,
  before: number,
  now: number,
): void {
  const tally = session.tallies?.[key] ?? (before === 0 ? open(session, key) : undefined);
  if (!tally) return;
  tally.count += now - before;
  const known = tally.samples.find(({ mark }) => mark === sample.mark);
  if (now > 0 && known?.time === sample.time) {
    known.requestId = sample.requestId;
    return;
  }
  tally.samples = tally.samples.filter((one) => one !== known);
  if (before > 0) tally.pairs--;
  if (now > 0) {
    if (!key.startsWith("_")) offer(tally, extended(sample, { since: known?.since ?? session.touchedAt }));
    tally.pairs++;
  }
  if (tally.pairs <= 0) delete session.tallies?.[key];
}

/** Past the last sample there may be pairs that were let go, and that are earlier than this one. */
function offer(tally: Tally, sample: Sample): void {
  const place = tally.samples.findIndex((one) => isBefore(sample, one));
  if (place >= 0) tally.samples.splice(place, 0, sample);
  else if (tally.samples.length === tally.pairs) tally.samples.push(sample);
  tally.samples.length = Math.min(tally.samples.length, MAX_SAMPLES);
}

function open(session: Session, key: string): Tally {
  session.tallies ??= {};
  const standing = isStanding(episodeOf(key))
    ? Object.keys(session.tallies).filter((one) => isStanding(episodeOf(one)))
    : [];
  if (standing.length >= MAX_STANDING) {
    const oldest = standing.reduce((a, b) => (episodeOf(a) <= episodeOf(b) ? a : b));
    delete session.tallies[oldest];
    session.findings = session.findings.filter(({ finding }) => `${finding.rule}:${finding.episode}` !== oldest);
  }
  session.tallies[key] = { count: 0, pairs: 0, samples: [] };
  return session.tallies[key];
}

/** The tallies whose earliest pairs have all been withdrawn, so that the next earliest must be looked up. */
export const exhausted = ({ tallies = {} }: Session): string[] =>
  Object.keys(tallies).filter((key) => tallies[key]?.samples.length === 0 && !key.startsWith("_"));

/** `samples` hold at least the earliest that the tally counts. */
export function refill(session: Session, key: string, samples: Omit<Sample, "since">[]): void {
  const tally = session.tallies?.[key];
  if (!tally) return;
  const since = session.touchedAt;
  const earliest = samples.map((sample) => ({ ...sample, since })).sort((a, b) => (isBefore(a, b) ? -1 : 1));
  // What is counted apart from any pair cannot be looked up again.
  tally.samples = earliest.length > 0 ? earliest.slice(0, MAX_SAMPLES) : [{ mark: "", time: since, since }];
}
