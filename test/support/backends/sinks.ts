import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { z } from "zod";
import { backendSettings, openBackend } from "../../../src/sinks/backends.js";
import type { Sink, SinkContext } from "../../../src/sinks/sink.js";
import { kafkaSettings } from "../../../src/sources/kafka/settings.js";
import { scratch } from "../cli.js";
import { step } from "../map-events.js";

export const DELIVERED = { status: "delivered" };

export function secretFile(secret: string) {
  const file = join(scratch(), "secret");
  writeFileSync(file, `${secret}\n`);
  return file;
}

/** Opens a sink for the current test, from settings as a user writes them. `logged` collects its log lines. */
export async function openSink(settings: object, context: Partial<SinkContext> = {}) {
  const logged: string[] = [];
  const keep = (line: string) => void logged.push(line);
  const sink: Sink<any> = await openBackend("siem", z.discriminatedUnion("type", backendSettings).parse(settings), {
    ocsf: { allowClass: 6002 },
    kafka: kafkaSettings.parse({}),
    log: { info: keep, warn: keep, error: keep },
    ...context,
  });
  onTestFinished(() => sink.close());
  return Object.assign(sink, { logged });
}

/** Unanswered steps, which give one OCSF event each, with the request ids `<prefix>0` and up. */
export const steps = (count: number, prefix = "r", changes = {}) =>
  Array.from({ length: count }, (_, at) =>
    step(undefined, { key: `${prefix}${at}`, requestId: `${prefix}${at}`, answer: undefined, ...changes }),
  );

export const itemsOf = (sink: Sink<any>, events: any[]) => events.flatMap((event) => sink.encode(event));

/** As many items as the sink's limits let one `send` take. */
export function fullLoad(sink: Sink<any>, events: any[]) {
  let bytes = 0;
  return itemsOf(sink, events).filter((item, at) => {
    bytes += sink.sizeOf(item);
    return at < sink.limits.items && bytes <= sink.limits.bytes;
  });
}
