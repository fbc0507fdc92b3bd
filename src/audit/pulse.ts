import type { Burst, Session } from "../model/session.js";

// When a session's decisions failed, and when its pings were answered. Bursts only ever merge, so within the bounds
// the result does not depend on order.

const BURST_GAP_MS = 60_000;
const MAX_BURSTS = 64;
const MAX_PINGS = 64;

export function notePing(session: Session, time: number): void {
  session.pulse ??= { bursts: [], pings: [] };
  const { bursts, pings } = session.pulse;
  const burst = bursts.find((one) => holds(one, time));
  if (burst) burst.pings++;
  else if (pings.push(time) > MAX_PINGS) pings.splice(pings.indexOf(Math.min(...pings)), 1);
}

export function noteFailure(session: Session, time: number, requestId: string | undefined): void {
  session.pulse ??= { bursts: [], pings: [] };
  const { pulse } = session;
  const isNear = ({ from, to }: Burst) => from - BURST_GAP_MS < time && time < to + BURST_GAP_MS;
  const parts = [...pulse.bursts.filter(isNear), { from: time, to: time, pings: 0, requestId }];
  const burst = {
    ...parts.reduce((a, b) => (byStart(a, b) < 0 ? a : b)),
    to: Math.max(...parts.map(({ to }) => to)),
    pings: parts.reduce((sum, { pings }) => sum + pings, 0),
  };
  const outside = pulse.pings.filter((ping) => !holds(burst, ping));
  burst.pings += pulse.pings.length - outside.length;
  pulse.pings = outside;
  pulse.bursts = [...pulse.bursts.filter((one) => !isNear(one)), burst].sort(byStart);
  if (pulse.bursts.length <= MAX_BURSTS) return;
  // The first that has pings stays, since the finding names it. It takes over the count of the one that goes.
  const kept = pulse.bursts.find(({ pings }) => pings > 0);
  const [gone] = pulse.bursts.splice(pulse.bursts[0] === kept ? 1 : 0, 1);
  if (kept && gone) kept.pings += gone.pings;
}

const holds = ({ from, to }: Burst, time: number) => from < time && time < to;
const byStart = (a: Burst, b: Burst) => a.from - b.from || ((a.requestId ?? "") < (b.requestId ?? "") ? -1 : 1);
