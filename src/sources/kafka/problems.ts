import { reasonOf, UserError } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import type { KafkaSettings } from "./settings.js";

const START_TIMEOUT_MS = 10_000;
const REPEAT_WARNING_MS = 60_000;

/** The name of the protocol error, such as `TOPIC_AUTHORIZATION_FAILED`, under kafkajs's wrappers. */
export function errorType(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  return "type" in error ? String(error.type) : errorType(error.cause);
}

export const isMissingTopic = (error: unknown) => errorType(error) === "UNKNOWN_TOPIC_OR_PARTITION";

const REFUSALS = /AUTHORIZATION_FAILED|SASL|UNKNOWN_TOPIC_OR_PARTITION|INVALID_TOPIC/;

/** Whether a broker answered and refused, as opposed to being away: waiting would not help. */
export function isMistake(error: unknown): boolean {
  if (!(error instanceof Error) || /token endpoint .* (cannot be reached|HTTP 5)/.test(error.message)) return false;
  if (/^KafkaJSSASL/.test(error.name) || REFUSALS.test(errorType(error) ?? "")) return true;
  return (
    /self-signed|unable to (verify|get)|altnames|SSL routines|certificate/.test(error.message) || isMistake(error.cause)
  );
}

/** What went wrong, in one line, with the setting to look at where the client's words do not point to it. */
export function explain(error: unknown, { topic, group }: KafkaSettings): string {
  switch (errorType(error)) {
    case "UNKNOWN_TOPIC_OR_PARTITION":
      return `the topic ${topic} does not exist`;
    case "TOPIC_AUTHORIZATION_FAILED":
      return `access to the topic ${topic} is denied`;
    case "GROUP_AUTHORIZATION_FAILED":
      return `access to the consumer group ${group} is denied`;
    case "UNSUPPORTED_SASL_MECHANISM":
      return "the listener does not offer this kafka.sasl.mechanism";
    case "ILLEGAL_SASL_STATE":
      return "the listener does not use SASL, or the session or token lasts under 10 s";
    case "MESSAGE_TOO_LARGE":
      return `a message is larger than max.message.bytes of the topic ${topic}`;
  }
  const reason = reasonOf(error)
    .replace(/^Connection error: /, "")
    // OpenSSL wraps its reason in thread ids and source lines.
    .replace(/^.*:SSL routines:[^:]*:([^:]+):.*$/s, "TLS failed: $1")
    .replace(/\s+/g, " ")
    .replace(/\.? ?$/, "");
  // Node gives no message when a name has several addresses and all of them refuse.
  if (reason === "") return "connection refused";
  if (/self-signed|unable to (verify|get)/.test(reason)) return `${reason} (check kafka.tls.ca_file)`;
  if (/altnames/.test(reason)) return `${reason} (check kafka.tls.server_name)`;
  if (/alert .*(certificate|unknown ca)/.test(reason)) return `${reason} (check kafka.tls.cert_file)`;
  if (/Closed connection|ECONNRESET|before secure TLS|wrong version/.test(reason)) {
    return `${reason} (is this a running Kafka listener, and do kafka.tls and kafka.sasl match it?)`;
  }
  return reason;
}

/** Runs the first contact with the brokers. Its failure is most likely a wrong setting, so it is not waited out. */
export async function failFast(settings: KafkaSettings, contact: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise((_, reject) => {
    timer = setTimeout(reject, START_TIMEOUT_MS, new Error(`no answer within ${START_TIMEOUT_MS / 1000} s`));
  });
  try {
    await Promise.race([contact, timeout]);
  } catch (error) {
    throw new UserError(`Cannot use Kafka at ${settings.brokers.join(",")}: ${explain(error, settings)}.`);
  } finally {
    clearTimeout(timer);
  }
}

/** Logs a lasting problem when it starts, once a minute, and when it ends. A missing topic is logged once. */
export class Outage {
  private warnedAt: number | undefined;
  private isWaitingForTopic = false;

  constructor(
    private readonly activity: string,
    private readonly settings: KafkaSettings,
    private readonly log: Log,
  ) {}

  failed(error: unknown): void {
    if (isMissingTopic(error)) {
      if (!this.isWaitingForTopic)
        this.log.warn(`The Kafka topic ${this.settings.topic} does not exist. Waiting for it.`);
      this.isWaitingForTopic = true;
    } else if (this.warnedAt === undefined || Date.now() - this.warnedAt >= REPEAT_WARNING_MS) {
      this.warnedAt = Date.now();
      this.log.warn(`${this.activity} failed: ${explain(error, this.settings)}. Retrying.`);
    }
  }

  ended(): void {
    if (this.warnedAt !== undefined) this.log.info(`${this.activity} works again.`);
    this.warnedAt = undefined;
    this.isWaitingForTopic = false;
  }
}
