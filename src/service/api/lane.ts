import { Refusal } from "../../sources/http/refusal.js";

/** Lets a bounded number of jobs run, and a bounded number wait in order. */
export class Lane {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(
    width: number,
    private readonly maxWaiting: number,
  ) {
    this.#free = width;
  }

  /** Resolves with the function that leaves the lane. */
  async enter(signal: AbortSignal): Promise<() => void> {
    signal.throwIfAborted();
    if (this.#free > 0) this.#free--;
    else if (this.#waiting.size < this.maxWaiting) await this.#wait(signal);
    else throw new Refusal(503, "Too many such requests are waiting. Send it again.", 2);
    return () => {
      const [next] = this.#waiting;
      if (next) next();
      else this.#free++;
    };
  }

  #wait(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const admit = () => {
        this.#waiting.delete(admit);
        resolve();
      };
      this.#waiting.add(admit);
      signal.addEventListener("abort", () => this.#waiting.delete(admit) && reject(signal.reason));
    });
  }
}
