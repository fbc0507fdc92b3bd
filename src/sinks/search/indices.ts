import { readFileSync } from "node:fs";
import { asObject, type JsonObject } from "../../acs/json.js";
import { DASHBOARDS } from "../../map/tables.js";
import type { Log } from "../../model/log.js";
import type { SearchSettings } from "../backend-settings.js";
import { type HttpAnswer, hold, isSuccess, jsonBody } from "../http/answers.js";
import type { HttpClient } from "../http/client.js";
import type { Setback } from "../sink.js";
import { errorType, sortFailure } from "./answers.js";

const OUTLIERS = "outliers";
const CLOCK_SKEW_MS = 86_400_000;
/** How long an index that was deleted and made anew by someone else can go unnoticed. */
const RECHECK_MS = 60_000;

/**
 * An id is unique only within an index, so the index follows from the event's time. Agents choose that time: those
 * outside the months from `first_month` to now share one index.
 */
export function indexFor(time: number, { index, first_month: first }: SearchSettings, now: number): string {
  const month = time <= now + CLOCK_SKEW_MS ? new Date(time).toISOString().slice(0, 7) : "";
  return `${index}-${month >= first ? month.replace("-", ".") : OUTLIERS}`;
}

interface Template {
  template: { mappings: JsonObject };
}

const statusOf = (answer: HttpAnswer) => (answer.kind === "http" ? answer.status : 0);
const bodyOf = (answer: HttpAnswer) => (answer.kind === "http" ? jsonBody(answer) : {});
const isAcknowledged = (answer: HttpAnswer) => isSuccess(statusOf(answer)) && "acknowledged" in bodyOf(answer);

/** Sees to it that nothing is written to an index that lacks the shipped mapping. */
export class Indices {
  readonly #template: Template;
  readonly #checkedAt = new Map<string, number>();
  #isTemplateSettled = false;
  #hasWarned = false;

  constructor(
    private readonly name: string,
    private readonly settings: SearchSettings,
    private readonly client: HttpClient,
    private readonly log: Log,
  ) {
    const file = new URL(`${settings.type}/index-template.json`, DASHBOARDS);
    this.#template = JSON.parse(readFileSync(file, "utf8"));
  }

  async prepare(indices: Iterable<string>): Promise<Setback | undefined> {
    for (const index of indices) {
      if (Date.now() - (this.#checkedAt.get(index) ?? 0) < RECHECK_MS) continue;
      const setback = (await this.#installTemplate()) ?? (await this.#checkOrCreate(index));
      if (setback) return setback;
      this.#checkedAt.set(index, Date.now());
    }
    return undefined;
  }

  /** After a fault, the cluster that answers next may be a new one. */
  forget(): void {
    this.#checkedAt.clear();
    this.#isTemplateSettled = false;
  }

  /** The template covers an index that the cluster creates by itself, as after a deletion. */
  async #installTemplate(): Promise<Setback | undefined> {
    if (this.#isTemplateSettled) return undefined;
    const { index } = this.settings;
    const path = `/_index_template/${index}`;
    let answer = await this.client.request({ method: "GET", path });
    let isThere = Array.isArray(bodyOf(answer).index_templates) && isSuccess(statusOf(answer));
    if (statusOf(answer) === 404) {
      const body = JSON.stringify({ ...this.#template, index_patterns: [`${index}-2*`, `${index}-${OUTLIERS}`] });
      answer = await this.client.request({ method: "PUT", path, body });
      isThere = isAcknowledged(answer);
      if (isThere) this.log.info(`The sink ${this.name} installed the index template ${index}.`);
    }
    // 400 is an operator's own template for these indices, at the same priority.
    if (!isThere && statusOf(answer) !== 403 && statusOf(answer) !== 400) return sortFailure(answer);
    if (!isThere && !this.#hasWarned) {
      this.#hasWarned = true;
      this.log.warn(
        `The sink ${this.name} may not install the index template, so it gives each new index the mapping.`,
      );
    }
    this.#isTemplateSettled = true;
    return undefined;
  }

  async #checkOrCreate(index: string): Promise<Setback | undefined> {
    const lookUp = () => this.client.request({ method: "GET", path: `/${index}/_mapping` });
    let answer = await lookUp();
    if (errorType(bodyOf(answer).error) === "index_not_found_exception") {
      const body = JSON.stringify({ mappings: this.#template.template.mappings });
      const created = await this.client.request({ method: "PUT", path: `/${index}`, body });
      const lostRace = errorType(bodyOf(created).error) === "resource_already_exists_exception";
      if (!isAcknowledged(created) && !lostRace) return sortFailure(created);
      answer = await lookUp();
    }
    const found = Object.values(bodyOf(answer)).map((entry) => asObject(entry).mappings);
    if (!isSuccess(statusOf(answer)) || found.length === 0 || found.includes(undefined)) return sortFailure(answer);
    if (found.every((mappings) => asObject(asObject(mappings)._meta).acs_trail !== undefined)) return undefined;
    return hold(`The index ${index} lacks the mapping of acs-trail: reindex or delete it, or set another index`);
  }
}
