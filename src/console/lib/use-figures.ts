import type { Overview } from "../../model/answers/overview.js";
import { api } from "./api.js";
import { lateStart, periodQuery } from "./period.js";
import type { Params } from "./route.js";
import { type Loading, useLoad } from "./use-load.js";

/** A period's figures, and the same in finer bars if its steps fill only the end of it. */
export function useFigures(period: Params): { whole: Loading<Overview>; charted: Loading<Overview> } {
  const whole = useLoad(api.overview(periodQuery(period)));
  const since = whole.data && lateStart(whole.data);
  const finer = useLoad(since ? api.overview({ since, until: period.until }) : undefined);
  return { whole, charted: since ? finer : whole };
}
