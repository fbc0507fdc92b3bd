import { hash } from "node:crypto";
import { extended } from "../../acs/json.js";
import { UserError } from "../../model/errors.js";
import { createClient } from "../../sources/kafka/client.js";
import { errorType, explain, isMistake } from "../../sources/kafka/problems.js";
import { sizeOf } from "../../sources/kafka/requests.js";
import type { KafkaSettings } from "../../sources/kafka/settings.js";
import { HEADERS, MAX_HEADER_BYTES } from "../../sources/kafka/shipped.js";
import { type LineMessage, SingleAttempts } from "../../sources/kafka/single-attempts.js";
import type { Destination, Parcel, ShippedLine } from "./destination.js";

/** Under the broker's default limit. It is halved for a topic that takes less. */
const FIRST_LIMIT_BYTES = 1_000_000;
const MIN_LIMIT_BYTES = 16 * 1024;
const PART_HEADER_BYTES = 160;

export function openKafkaDestination(settings: KafkaSettings): Destination {
  // Reads the certificates and secrets, so that a mistake in them shows at once.
  createClient(settings).destroy();
  const name = `the Kafka topic ${settings.topic} at ${settings.brokers.join(",")}`;
  const producer = new SingleAttempts(settings);
  let limit = FIRST_LIMIT_BYTES;

  async function send(parcel: Parcel): Promise<void> {
    try {
      await producer.send(messagesOf(parcel, limit), limit);
    } catch (error) {
      const isTooLarge = /^(MESSAGE|RECORD_LIST)_TOO_LARGE$/.test(errorType(error) ?? "");
      if (isTooLarge && limit >= 2 * MIN_LIMIT_BYTES) {
        limit >>= 1;
        return send(parcel);
      }
      const reason = explain(error, settings);
      throw isTooLarge || isMistake(error) ? new UserError(`Cannot use ${name}: ${reason}.`) : new Error(reason);
    }
  }
  return { name, send, close: async () => producer.close() };
}

export function messagesOf({ stream, host, labels, file, lines }: Parcel, limit: number): LineMessage[] {
  const shared = {
    [HEADERS.stream]: stream,
    [HEADERS.host]: host,
    [HEADERS.file]: file,
    ...(Object.keys(labels).length > 0 && { [HEADERS.labels]: JSON.stringify(labels) }),
  };
  return lines.flatMap((line) => {
    const message = { key: line.key, value: line.bytes, headers: extended(shared, headersOf(line, limit)) };
    return sizeOf(message) <= limit || line.bytes.length === 0 ? message : partsOf(message, limit);
  });
}

function headersOf({ position, line, context, oversize }: ShippedLine, limit: number): Record<string, string> {
  const told = JSON.stringify(context);
  return {
    [HEADERS.position]: String(position),
    [HEADERS.line]: String(line),
    // Without it, as for a batch of many thousand answers, the worker pairs the line within its partition.
    ...(told.length <= Math.min(MAX_HEADER_BYTES, limit / 4) && { [HEADERS.context]: told }),
    ...(oversize && { [HEADERS.oversize]: JSON.stringify(oversize) }),
  };
}

function partsOf(whole: LineMessage, limit: number): LineMessage[] {
  const { key, value, headers } = whole;
  const room = Math.max(limit >> 3, limit - (sizeOf(whole) - value.length) - PART_HEADER_BYTES);
  const sha256 = hash("sha256", value, "hex");
  const parts: LineMessage[] = [];
  for (let offset = 0; offset < value.length; offset += room) {
    const part = JSON.stringify({ offset, bytes: value.length, sha256 });
    parts.push({
      key,
      value: value.subarray(offset, offset + room),
      headers: { ...headers, [HEADERS.part]: part },
      followsLast: offset > 0,
    });
  }
  return parts;
}
