import { pause } from "../../app/waking.js";

/** An answer is shared for this long, so that eager scrapers add no load. */
const FRESH_MS = 1000;

/**
 * Asks a service on behalf of any number of callers, who get undefined if it fails or takes over `limitMs`.
 * A service that hangs gets no second question.
 */
export function probe<Answer>(ask: () => Promise<Answer>, limitMs: number): () => Promise<Answer | undefined> {
  let answer: Promise<Answer | undefined> = Promise.resolve(undefined);
  let staleAt = Number.NEGATIVE_INFINITY;
  return () => {
    if (performance.now() < staleAt) return answer;
    staleAt = Number.POSITIVE_INFINITY;
    const ended = new AbortController();
    const asked = ask()
      .catch(() => undefined)
      .finally(() => {
        staleAt = performance.now() + FRESH_MS;
      });
    answer = Promise.race([asked, pause(limitMs, ended.signal).then(() => undefined)]).finally(() => ended.abort());
    return answer;
  };
}
