import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { loadSecrets } from "../../app/checking.js";
import { UserError } from "../../model/errors.js";
import { parseTime } from "../../model/time.js";
import { simulate as generate, plantable, type SimulatedLine, type SimulateOptions } from "../../simulate/traffic.js";
import type { KafkaSettings } from "../../sources/kafka/settings.js";
import { clearProgress, counted, terminalLog as log, showProgress, write } from "../output.js";
import type { Call } from "../program.js";

interface Options extends Omit<SimulateOptions, "sessions" | "steps" | "startTime" | "plant"> {
  sessions?: number;
  steps?: number;
  startTime?: string;
  plant?: string[];
  output?: string;
  kafkaBrokers?: string[];
}

const CHUNK_LENGTH = 900_000;

export async function simulate({ options, config: load }: Call<Options>): Promise<undefined> {
  const config = await load();
  const [[id, [secret] = []] = []] = await loadSecrets(config.hmac_key);
  const key = id && secret ? { id, secret } : undefined;
  const plant = options.plant?.includes("all")
    ? plantable({ key, format: options.format })
    : (options.plant as SimulateOptions["plant"]);
  const sessions = options.sessions ?? 10 + (plant?.length ?? 0);
  const chunks = inChunks(
    generate({
      ...options,
      sessions,
      steps: options.steps ?? sessions * 50,
      startTime: startTime(options.startTime),
      key,
      plant,
      onIncident: ({ name, sessionId, requestId }) =>
        log.info(`Planted ${name} in session ${sessionId}, request ${requestId}.`),
    }),
  );

  // Only the option sends to Kafka: a configured broker is a real one, which synthetic records must not reach by accident.
  if (options.kafkaBrokers) await produce(chunks, config.kafka);
  else if (options.output) await pipeline(asText(chunks), createWriteStream(options.output));
  else for (const text of asText(chunks)) await write(text);
  clearProgress();
}

function startTime(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const time = text === "now" ? Date.now() : parseTime(text);
  if (time === undefined) throw new UserError("--start-time must be now, or a time such as 2027-01-02T10:00:00Z.");
  return time;
}

function* inChunks(lines: Iterable<SimulatedLine>): Generator<SimulatedLine[]> {
  let [chunk, length, count] = [[] as SimulatedLine[], 0, 0];
  for (const line of lines) {
    chunk.push(line);
    length += line.text.length;
    count++;
    if (length < CHUNK_LENGTH) continue;
    yield chunk;
    [chunk, length] = [[], 0];
    showProgress(() => `Simulating: ${counted(count, "record")}`);
  }
  if (chunk.length > 0) yield chunk;
}

function* asText(chunks: Iterable<SimulatedLine[]>): Generator<string> {
  for (const chunk of chunks) yield chunk.map(({ text }) => `${text}\n`).join("");
}

async function produce(chunks: Iterable<SimulatedLine[]>, settings: KafkaSettings): Promise<void> {
  const producer = await (await import("../../sources/kafka/producer.js")).openProducer(settings, log);
  let count = 0;
  try {
    for (const chunk of chunks) {
      await producer.send(chunk.map(({ sessionId, text }) => ({ key: sessionId, value: text })));
      count += chunk.length;
    }
  } finally {
    await producer.close();
  }
  log.info(`Sent ${counted(count, "record")}.`);
}
