import { type Intake, type StreamWriter, SUPERSEDED } from "../../model/intake.js";
import type { Log } from "../../model/log.js";
import { carrierOf, type Raw } from "../../model/raw.js";
import { committedMessages, type Fetched, type Message } from "./fetched.js";
import { asShipped } from "./shipped.js";
import type { Range } from "./topic.js";

/** Small enough for the ledger to merge several partitions' writes into one transaction. */
const RECORDS_PER_WRITE = 1000;
const TOMBSTONE = Buffer.alloc(0);

export function streamName(topic: string, partition: number, generation = 1): string {
  return `kafka:${topic}:${partition}${generation === 1 ? "" : `:${generation}`}`;
}

/** A partition's stream, from the moment it is opened until it is lost. Every offset is handed over once, in order. */
export class Claim {
  /** The next offset to read. Until anything has been read, it is undefined and the earliest is meant. */
  private next: number | undefined;
  private writing: Promise<void> = Promise.resolve();

  private constructor(
    private readonly topic: string,
    readonly partition: number,
    readonly stream: string,
    private readonly writer: StreamWriter,
  ) {
    this.next = writer.committed;
  }

  static async open(intake: Intake, topic: string, partition: number): Promise<Claim> {
    for (let generation = 1; ; generation++) {
      const stream = streamName(topic, partition, generation);
      const writer = await intake.open(stream);
      if (writer.committed !== SUPERSEDED) return new Claim(topic, partition, stream, writer);
    }
  }

  get position(): number {
    return this.next ?? 0;
  }

  get committed(): number | undefined {
    return this.writer.committed === SUPERSEDED ? undefined : this.writer.committed;
  }

  /** Hands over what a fetch from `position` returned. */
  take(fetched: Fetched): Promise<void> {
    const { messages, next } = committedMessages(fetched, this.position);
    if (next === this.position) return Promise.resolve();
    const receivedAt = Date.now();
    return this.write(
      messages.map((message) => asShipped(this.toRaw(message, receivedAt), message.headers)),
      next,
    );
  }

  async skipExpired({ start }: Range, log: Log): Promise<void> {
    if (this.next !== undefined) {
      log.error(
        `Offsets ${this.next} to ${start - 1} of ${this.stream} were deleted from Kafka before they were stored, ` +
          `and are lost. Reading goes on from offset ${start}.`,
      );
    }
    await this.write([], start);
  }

  /** A record's identity is its stream and offset, so offsets that are used again need a stream of their own. */
  async supersede({ end }: Range, log: Log): Promise<void> {
    log.error(
      `${this.stream} was read up to offset ${this.position}, but the partition now ends at ${end}: the topic was ` +
        "made again or cut short, and whatever it held beyond that offset is lost. " +
        "It is read again from its start, as a new stream.",
    );
    await this.write([], SUPERSEDED);
    await this.flush();
  }

  /** Resolves when everything taken so far is durable. */
  async flush(): Promise<void> {
    await this.writing;
    await this.writer.flush();
  }

  private write(records: Raw[], next: number): Promise<void> {
    this.next = next;
    this.writing = (async () => {
      let from = 0;
      do {
        const to = from + RECORDS_PER_WRITE;
        const following = records[to];
        await this.writer.write(records.slice(from, to), following ? carrierOf(following).position : next);
        from = to;
      } while (from < records.length);
    })();
    return this.writing;
  }

  private toRaw({ offset, key, value }: Message, receivedAt: number): Raw {
    return {
      origin: { stream: this.stream, position: Number(offset), sender: `kafka:${this.topic}`, key: key?.toString() },
      receivedAt,
      bytes: value ?? TOMBSTONE,
      resendable: true,
    };
  }
}
