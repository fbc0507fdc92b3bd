import { createRequire } from "node:module";
import type { Broker } from "kafkajs";

// kafkajs stops at version 6 of the Metadata request. Version 10 (Kafka 2.8) is the first that gives a topic's id.
const METADATA = { apiKey: 3, apiVersion: 10, apiName: "Metadata" };
const UUID_BYTES = 16;
const NO_TAGS = 0;

interface Encoder {
  writeUVarInt(value: number): Encoder;
  writeUVarIntString(value: string): Encoder;
  writeBuffer(value: Buffer): Encoder;
}

interface Decoder {
  forward(bytes: number): void;
  readInt16(): number;
  readUVarInt(): number;
  readUVarIntString(): string | null;
  readBytes(length: number): Buffer;
}

interface RawBroker {
  versions: Record<number, { maxVersion: number } | undefined>;
  connectionPool: { send(exchange: object): Promise<string | undefined> };
}

const require = createRequire(import.meta.url);
const Encoder: new () => Encoder = require("kafkajs/src/protocol/encoder.js");
const Decoder: new (bytes: Buffer) => Decoder = require("kafkajs/src/protocol/decoder.js");
const { createErrorFromCode }: { createErrorFromCode(code: number): Error } = require("kafkajs/src/protocol/error.js");

/** The id that Kafka gave the topic when it was made, as Kafka's tools print it. Undefined if the broker has none. */
export async function topicIdAt(broker: Broker, topic: string): Promise<string | undefined> {
  const { versions, connectionPool } = broker as unknown as RawBroker;
  if ((versions[METADATA.apiKey]?.maxVersion ?? 0) < METADATA.apiVersion) return undefined;
  return connectionPool.send({
    request: { ...METADATA, encode: () => encodeRequest(topic) },
    response: { decode: decodeId, parse: ({ id }: { id?: string }) => id },
  });
}

function encodeRequest(topic: string): Encoder {
  // kafkajs writes and reads the older headers, so the newer ones' tags open the bodies. A list's length is one more.
  const oneTopic = new Encoder().writeUVarInt(NO_TAGS).writeUVarInt(2);
  oneTopic.writeBuffer(Buffer.alloc(UUID_BYTES)).writeUVarIntString(topic).writeUVarInt(NO_TAGS);
  // Three times false: do not create the topic, and list no authorised operations of either kind.
  return oneTopic.writeBuffer(Buffer.alloc(3)).writeUVarInt(NO_TAGS);
}

function decodeId(response: Buffer): { id?: string } {
  const decoder = new Decoder(response);
  const skip = {
    int32: () => decoder.forward(4),
    string: () => decoder.readUVarIntString(),
    tags() {
      for (let left = decoder.readUVarInt(); left > 0; left--) {
        decoder.readUVarInt();
        decoder.forward(decoder.readUVarInt());
      }
    },
  };
  const fields = {
    headerAndThrottle: [skip.tags, skip.int32],
    broker: [skip.int32, skip.string, skip.int32, skip.string, skip.tags],
    clusterAndController: [skip.string, skip.int32],
  };
  for (const field of fields.headerAndThrottle) field();
  for (let brokers = decoder.readUVarInt() - 1; brokers > 0; brokers--) for (const field of fields.broker) field();
  for (const field of fields.clusterAndController) field();
  decoder.readUVarInt();
  const errorCode = decoder.readInt16();
  if (errorCode !== 0) throw createErrorFromCode(errorCode);
  skip.string();
  const id = decoder.readBytes(UUID_BYTES);
  return id.some(Boolean) ? { id: id.toString("base64url") } : {};
}
