import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { DECISIONS, FAILURE_CLASSES, isStep } from "../../acs/protocol.js";
import type { Committed } from "../../app/commit.js";
import { type Observer, TASKS, type Task } from "../../app/observer.js";
import { RULES } from "../../audit/rules/index.js";
import type { Event, FailureEvent } from "../../model/event.js";

const FAILED = ["failed_open", "failed_closed"] as const;
const COMMIT_SECONDS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];

/** What this worker has committed since it started. Each label's values come from a list in our own code. */
export class WorkCounters implements Observer {
  readonly registry = new Registry();
  readonly #records = this.#counter("records", "Records stored.");
  readonly #resent = this.#counter("records_resent", "Records that came again, and were not stored twice.");
  readonly #quarantined = this.#counter("records_quarantined", "Records that could not be read.");
  readonly #decisions = this.#counter("decisions", "Verdicts on steps.", "decision");
  readonly #failures = this.#counter("failures", "Reports of decision failures.", "class", "outcome");
  readonly #findings = this.#counter("findings", "Findings raised, counting those retracted later.", "rule");
  readonly #taskFailures = this.#counter("task_failures", "Attempts that failed, and are tried again.", "task");
  // A counter cannot show what happened between a restart and the first scrape.
  readonly #lastFinding = new Gauge({
    name: "acs_trail_finding_timestamp_seconds",
    help: "When this worker last raised a finding.",
    labelNames: ["rule", "severity"],
    registers: [this.registry],
  });
  readonly #commits = new Histogram({
    name: "acs_trail_commit_duration_seconds",
    help: "Time to audit and commit one batch.",
    buckets: COMMIT_SECONDS,
    registers: [this.registry],
  });

  constructor() {
    // Prometheus sees no increase in a series that starts above zero.
    for (const decision of DECISIONS) this.#decisions.inc({ decision }, 0);
    for (const name of FAILURE_CLASSES) for (const outcome of FAILED) this.#failures.inc({ class: name, outcome }, 0);
    for (const { name } of RULES) this.#findings.inc({ rule: name }, 0);
    for (const task of TASKS) this.#taskFailures.inc({ task }, 0);
  }

  committed({ counts, events }: Committed, seconds: number): void {
    this.#commits.observe(seconds);
    this.#records.inc(counts.records);
    this.#resent.inc(counts.resent);
    this.#quarantined.inc(counts.quarantined);
    for (const event of events) this.#count(event);
  }

  failed(task: Task): void {
    this.#taskFailures.inc({ task });
  }

  #count(event: Event): void {
    if (event.kind === "step" || event.kind === "answer") {
      const decision = event.answer?.decision?.decision;
      if (decision && event.outcome !== "rejected" && isStep(event.method ?? "")) this.#decisions.inc({ decision });
    } else if (event.kind === "failure") {
      this.#failures.inc({ class: event.failure.class, outcome: failedHow(event) });
    } else if (event.kind === "finding" && event.change === "raised") {
      const { rule, severity } = event.finding;
      this.#findings.inc({ rule });
      this.#lastFinding.setToCurrentTime({ rule, severity });
    }
  }

  #counter<Label extends string>(name: string, help: string, ...labelNames: Label[]): Counter<Label> {
    return new Counter({ name: `acs_trail_${name}_total`, help, labelNames, registers: [this.registry] });
  }
}

const failedHow = ({ outcome, failure }: FailureEvent) =>
  FAILED.find((name) => name === outcome) ?? (failure.posture === "fail_open" ? "failed_open" : "failed_closed");
