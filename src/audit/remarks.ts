import type { Evidence, Remark } from "../model/session.js";
import type { FaultCode } from "../model/verdict.js";

const MAX_SAMPLES = 4;

function keepIfEarly<Sample extends { time: number }>(samples: Sample[], sample: Sample): void {
  const place = samples.findLastIndex(({ time }) => time <= sample.time) + 1;
  if (place >= MAX_SAMPLES) return;
  samples.splice(place, 0, sample);
  samples.length = Math.min(samples.length, MAX_SAMPLES);
}

/** Counts one more, and keeps its place if it is among the earliest. */
export function addTo<Sample extends { time: number }>(
  tally: { count: number; samples: Sample[] },
  sample: Sample,
): void {
  tally.count++;
  keepIfEarly(tally.samples, sample);
}

export function addRemark(evidence: Evidence, code: FaultCode, sample: Remark["samples"][number]): void {
  const remark = evidence.remarks[code] ?? { count: 0, samples: [] };
  evidence.remarks[code] = remark;
  addTo(remark, sample);
}

/** `spares` are samples that still hold, of which one may take its place. */
export function withdrawRemark(evidence: Evidence, code: FaultCode, mark: string, spares?: Remark["samples"]): void {
  const remark = evidence.remarks[code];
  if (!remark) return;
  if (--remark.count === 0) delete evidence.remarks[code];
  else remark.samples = remark.samples.filter((sample) => sample.mark !== mark);
  if (!spares) return;
  const unused = spares.filter((spare) => !remark.samples.some((sample) => sample.mark === spare.mark));
  for (const spare of unused) keepIfEarly(remark.samples, spare);
}
