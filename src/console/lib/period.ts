import type { Overview } from "../../model/answers/overview.js";
import { SECOND } from "./format.js";
import type { Params } from "./route.js";
import type { Range } from "./scale.js";

export const ALL_TIME = "all";

export const PERIODS: Record<string, string> = {
  "1h": "Last hour",
  "6h": "Last 6 hours",
  "24h": "Last 24 hours",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
  [ALL_TIME]: "All time",
};

/** The period of an address, with the view's usual one filled in. */
export const periodOf = ({ since, until }: Params, usual: string): Params => ({
  since: since ?? (until ? ALL_TIME : usual),
  until,
});

/** The same, as the API takes it. */
export const periodQuery = ({ since, until }: Params): Params => ({
  since: since === ALL_TIME ? undefined : since,
  until,
});

export const periodFrom = ([from, to]: Range): Params => ({
  since: new Date(from).toISOString(),
  until: new Date(to).toISOString(),
  cursor: undefined,
});

export function rangeOf({ series, interval_seconds }: Overview): Range {
  const from = Date.parse(series[0]?.at ?? "");
  return [from, from + series.length * interval_seconds * SECOND];
}
