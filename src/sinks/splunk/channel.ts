import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type HttpAnswer, hold, retry } from "../http/answers.js";
import type { HttpClient } from "../http/client.js";
import type { TextItem } from "../items.js";
import type { Setback } from "../sink.js";
import { type HecResult, sortAck, sortHec } from "./answers.js";

/** One `send` waits no longer than this, so that a worker can still stop, and renew its hold on the sink. */
const WAIT_PER_SEND_MS = 4000;
const FIRST_POLL_MS = 20;
const SLOWEST_POLL_MS = 1000;

export const EVENT_PATH = "/services/collector/event";
const ACK_PATH = "/services/collector/ack";

/** Indexer acknowledgement, for one request at a time: events are accepted only once the indexers have them. */
export class Channel {
  #id = randomUUID();
  /** A load balancer keeps a channel on one collector by a cookie. */
  readonly #cookies = new Map<string, string>();
  #isChecked = false;
  #awaited: { events: TextItem[]; ackId: number; deadline: number } | undefined;

  constructor(
    private readonly client: HttpClient,
    private readonly timeoutMs: number,
  ) {}

  async request(path: string, body: string): Promise<HttpAnswer> {
    const cookie = [...this.#cookies.values()].join("; ");
    const headers = { "x-splunk-request-channel": this.#id, ...(cookie && { cookie }) };
    const answer = await this.client.request({ method: "POST", path, headers, body });
    for (const line of (answer.kind === "http" && answer.headers["set-cookie"]) || []) {
      const [pair = ""] = line.split(";");
      this.#cookies.set(pair.slice(0, pair.indexOf("=")), pair);
    }
    return answer;
  }

  /** A token without acknowledgement would index every attempt and confirm none, so this comes before any event. */
  async check(): Promise<Setback | undefined> {
    const result = await this.#poll(0);
    return typeof result === "boolean" ? undefined : result;
  }

  /** The events of the request that is still unacknowledged, if all of them are among `pending`. */
  resumable(pending: TextItem[]): TextItem[] | undefined {
    if (this.#awaited === undefined) return undefined;
    const wanted = new Set(pending);
    return this.#awaited.events.every((event) => wanted.has(event)) ? this.#awaited.events : undefined;
  }

  /** Given what `resumable` returned, it sends nothing and waits on. */
  async send(events: TextItem[], body: string): Promise<HecResult> {
    if (this.#awaited && this.#awaited.events !== events) this.#abandon();
    if (this.#awaited === undefined) {
      const unusable = this.#isChecked ? undefined : await this.check();
      if (unusable) return unusable;
      const answer = await this.request(EVENT_PATH, body);
      if (answer.kind === "error") this.#abandon();
      const result = sortHec(answer);
      this.#isChecked = result.status === "accepted" && result.ackId !== undefined;
      if (result.status !== "accepted") return result;
      if (result.ackId === undefined) return hold("Splunk gave no ackId: turn on the token's indexer acknowledgement");
      this.#awaited = { events, ackId: result.ackId, deadline: Date.now() + this.timeoutMs };
    }
    return this.#wait(this.#awaited);
  }

  async #wait({ ackId, deadline }: { ackId: number; deadline: number }): Promise<HecResult> {
    const pauseAt = Date.now() + WAIT_PER_SEND_MS;
    for (let delay = FIRST_POLL_MS; ; delay = Math.min(delay * 2, SLOWEST_POLL_MS)) {
      const result = await this.#poll(ackId);
      if (result === true) {
        this.#awaited = undefined;
        return { status: "accepted" };
      }
      if (Date.now() >= deadline) {
        this.#abandon();
        return retry("Splunk did not acknowledge a request in time, so it is sent again");
      }
      if (result !== false) return result;
      if (Date.now() >= pauseAt) return retry("Splunk has not yet acknowledged the last request");
      await sleep(delay);
    }
  }

  async #poll(ackId: number): Promise<boolean | Setback> {
    return sortAck(await this.request(ACK_PATH, JSON.stringify({ acks: [ackId] })), ackId);
  }

  /** Each collector numbers a channel's requests from zero, so an id left open could later vouch for another request. */
  #abandon(): void {
    this.#awaited = undefined;
    this.#id = randomUUID();
    this.#cookies.clear();
  }
}
