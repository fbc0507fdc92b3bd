import type { Overview } from "../../model/answers/overview.js";
import { inWords, SECOND } from "../lib/format.js";
import { setParams } from "../lib/navigation.js";
import { periodFrom, rangeOf } from "../lib/period.js";
import type { Range } from "../lib/scale.js";
import { Chart } from "./chart.js";

export const FAILED = ["failed_open", "failed_closed"] as const;

interface Props<Name extends string> {
  title: string;
  /** Gives the axis of time. */
  figures: Overview;
  names: readonly Name[];
  points: ({ at: string } & Record<Name, number>)[];
  bands?: { range: Range; label: string }[];
}

/** A chart of counts whose zoom sets the view's period. */
export const PeriodChart = <Name extends string>({ title, figures, names, points, bands }: Props<Name>) => (
  <Chart
    name={title}
    series={names.map((name) => ({ name, label: inWords(name) }))}
    buckets={points.map((point) => ({ time: Date.parse(point.at), values: names.map((name) => point[name]) }))}
    bucketMs={figures.interval_seconds * SECOND}
    range={rangeOf(figures)}
    bands={bands}
    onZoom={(range) => setParams(periodFrom(range))}
  />
);
