import { useEffect, useState } from "preact/hooks";
import type { Step } from "../../../model/answers/steps.js";
import { api } from "../../lib/api.js";
import { load } from "../../lib/use-load.js";

const FIRST_PAGE = 200;
const LATER_PAGE = 5000;
/** Keeps the tab's memory within a few hundred megabytes. */
export const MOST_STEPS = 200_000;

export interface LoadedSteps {
  steps: Step[];
  /** Of the page that comes next; null once all are here. */
  cursor?: string | null;
  error?: Error;
}

export const isLoading = (loaded?: LoadedSteps): boolean =>
  !loaded || (loaded.cursor !== null && !loaded.error && loaded.steps.length < MOST_STEPS);

/** Loads the sessions' steps a page at a time: a short one first, so that there is something to read at once. */
export function useSteps(sessionIds: string[]) {
  const [sessions, setSessions] = useState<ReadonlyMap<string, LoadedSteps>>(new Map());
  // An opened subagent goes before the rest of its parent.
  const wanted = sessionIds.find((id) => !sessions.has(id)) ?? sessionIds.findLast((id) => isLoading(sessions.get(id)));
  const sofar = wanted === undefined ? undefined : sessions.get(wanted);

  useEffect(() => {
    if (wanted === undefined) return;
    const abort = new AbortController();
    const { steps = [], cursor } = sofar ?? {};
    const keep = (loaded: LoadedSteps) =>
      abort.signal.aborted || setSessions((all) => new Map(all).set(wanted, loaded));
    load(api.sessionSteps(wanted, { cursor, limit: cursor ? LATER_PAGE : FIRST_PAGE }), abort.signal).then(
      ({ items, next }) => keep({ steps: steps.concat(items), cursor: next }),
      (error: Error) => keep({ steps, cursor, error }),
    );
    return () => abort.abort();
  }, [wanted, sofar]);

  return {
    sessions,
    isLoading: wanted !== undefined,
    error: sessionIds.map((id) => sessions.get(id)?.error).find(Boolean),
    retry: () => setSessions(new Map([...sessions].map(([id, { steps, cursor }]) => [id, { steps, cursor }]))),
  };
}
