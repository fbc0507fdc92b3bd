import { toOcsf } from "../map/ocsf.js";
import { reasonOf, UserError } from "../model/errors.js";
import { printable } from "../model/text.js";
import { createClient } from "../sources/kafka/client.js";
import { failFast } from "../sources/kafka/problems.js";
import { openProducer, type Producer } from "../sources/kafka/producer.js";
import type { KafkaSettings } from "../sources/kafka/settings.js";
import type { KafkaSinkSettings } from "./backend-settings.js";
import { optionalSecret } from "./secrets.js";
import type { SendResult, Sink, SinkContext } from "./sink.js";

interface Message {
  key: string;
  value: string;
}

/** Within one request of the producer, so that a failure repeats little. */
const LIMITS = { items: 4096, bytes: 990_000 };
const RECORD_OVERHEAD_BYTES = 32;
const TOO_LARGE = /larger than max\.message\.bytes/;
const NEEDS_OPERATOR =
  /is denied|does not exist|SASL|TLS failed|\(check |[Aa]uthenticat|Cannot read|token|invalid topic/;

/** Sorts the producer's one-line account of a failure, which quotes no message. */
export function sortKafkaFailure(reason: string): Exclude<SendResult, { status: "delivered" }> {
  if (TOO_LARGE.test(reason)) return { status: "refused", reason };
  return { status: NEEDS_OPERATOR.test(reason) ? "hold" : "retry", reason };
}

/** Writes each OCSF event as a message, keyed by its session, so that a session keeps its order. */
export function openKafkaSink(name: string, settings: KafkaSinkSettings, context: SinkContext): Sink<Message> {
  const connection = () => connectionOf(settings, context.kafka);
  // Reads the certificate and secret files.
  createClient(connection()).destroy();
  // The producer announces itself whenever it is opened, which here is after every failure.
  const log = { ...context.log, info() {} };
  let producer: Producer | undefined;

  async function close(): Promise<void> {
    await producer?.close();
    producer = undefined;
  }

  async function findTopic(): Promise<void> {
    const target = connection();
    const client = createClient(target);
    const admin = client.kafka.admin();
    const lookUp = admin.connect().then(() => admin.fetchTopicMetadata({ topics: [target.topic] }));
    await failFast(target, lookUp).finally(() => client.destroy());
  }

  return {
    name,
    limits: LIMITS,
    encode(event) {
      const key = event.kind === "checkpoint" ? event.origin : (event.sessionId ?? event.kind);
      return toOcsf(event, context.ocsf).map((document) => ({ key, value: JSON.stringify(document) }));
    },
    sizeOf: ({ key, value }) => Buffer.byteLength(key) + Buffer.byteLength(value) + RECORD_OVERHEAD_BYTES,
    async send(messages) {
      try {
        producer ??= await openProducer(connection(), log);
        await producer.send(messages);
        return { status: "delivered" };
      } catch (error) {
        // A producer that has failed stays so.
        await close();
        return sortKafkaFailure(printable(reasonOf(error)));
      }
    },
    probe: () =>
      findTopic().then(
        () => undefined,
        (error) => printable(reasonOf(error)),
      ),
    close,
  };
}

/** Other brokers get none of the worker's credentials. */
function connectionOf({ topic, brokers, tls, sasl }: KafkaSinkSettings, source: KafkaSettings): KafkaSettings {
  // Two lists of brokers can name one cluster, so the topic's name alone decides.
  if (topic === source.topic)
    throw new UserError(`The worker reads the topic ${topic}: choose another for its output.`);
  if (brokers === undefined && source.brokers.length === 0) throw new UserError("Set brokers, or kafka.brokers.");
  const inherited = brokers === undefined ? source : { ...source, brokers, tls: {}, sasl: {} };
  return { ...inherited, topic, ...(tls && { tls: tlsOf(tls) }), ...(sasl && { sasl: saslOf(sasl) }) };
}

function tlsOf(tls: NonNullable<KafkaSinkSettings["tls"]>): KafkaSettings["tls"] {
  const { key_passphrase_file, key_passphrase_env, ...rest } = tls;
  return { ...rest, key_passphrase: optionalSecret({ key_passphrase_file, key_passphrase_env }, "key_passphrase")?.() };
}

function saslOf(sasl: NonNullable<KafkaSinkSettings["sasl"]>): KafkaSettings["sasl"] {
  const { password_file, password_env, client_secret_file, client_secret_env, token_env, ...rest } = sasl;
  return {
    ...rest,
    password: optionalSecret({ password_file, password_env }, "password")?.(),
    client_secret: optionalSecret({ client_secret_file, client_secret_env }, "client_secret")?.(),
    // A token's file stays a file: the client reads it again whenever it authenticates.
    token: optionalSecret({ token_env }, "token")?.(),
  };
}
