import type { Log } from "../../model/log.js";
import { label } from "../../model/text.js";
import type { Setback } from "../../sinks/sink.js";
import { backOffMs } from "../waking.js";

const MAX_BACK_OFF_MS = 10_000;
/** A backend may ask for any wait, and a wrong one must not silence the sink for days. */
const MAX_RETRY_AFTER_MS = 300_000;
const REPEAT_ALARM_MS = 300_000;

/** Since when, and why, nothing has got through to a sink. It logs each change, and a lasting fault now and then. */
export class Trouble {
  current: { since: number; reason: string; held: boolean } | undefined;
  #failures = 0;
  #loggedAt = 0;

  constructor(
    private readonly sink: string,
    private readonly log: Log,
  ) {}

  /** Returns the reason as it may be stored, and how long to wait. */
  note(setback: Setback): { reason: string; held: boolean; waitMs: number } {
    const reason = label(setback.reason, 1024);
    const held = setback.status === "hold";
    if (this.current?.held !== held || Date.now() - this.#loggedAt > REPEAT_ALARM_MS) {
      this.#loggedAt = Date.now();
      this.log[held ? "error" : "warn"](`The sink ${this.sink} is not delivering, and its events wait: ${reason}`);
    }
    this.current = { since: this.current?.since ?? Date.now(), reason, held };
    const asked = Math.min((setback.status === "retry" && setback.afterMs) || 0, MAX_RETRY_AFTER_MS);
    return { reason, held, waitMs: Math.max(asked, backOffMs(this.#failures++, MAX_BACK_OFF_MS)) };
  }

  end(): void {
    if (this.current) this.log.info(`The sink ${this.sink} takes events again.`);
    this.forget();
  }

  forget(): void {
    this.current = undefined;
    this.#failures = 0;
  }
}
