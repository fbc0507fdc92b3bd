import { setTimeout as sleep } from "node:timers/promises";

/** Ends early, and without an error, once `signal` is aborted. */
export const pause = (ms: number, signal?: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => {});

/** Lets loops wait for a change, with a limit on the wait. */
export class Waker {
  #waiting = new Set<() => void>();

  wake(): void {
    for (const resume of this.#waiting) resume();
  }

  wait(limitMs?: number): Promise<void> {
    return new Promise((resolve) => {
      const resume = () => {
        clearTimeout(timer);
        this.#waiting.delete(resume);
        resolve();
      };
      const timer = limitMs === undefined ? undefined : setTimeout(resume, limitMs);
      this.#waiting.add(resume);
    });
  }
}

/** Exponential, with jitter, so that workers do not come back at the same instant. */
export const backOffMs = (failures: number, limitMs: number): number =>
  Math.min(limitMs, 100 * 2 ** failures) * (0.5 + Math.random() / 2);
