import type { Alarm } from "../../../src/model/alarms.js";
import { type Intake, StreamLost, type StreamWriter } from "../../../src/model/intake.js";
import type { Raw } from "../../../src/model/raw.js";
import { StreamMemory } from "../../../src/model/stream-memory.js";

interface Stream {
  memory?: [string, string][];
  committed?: number;
  writer?: StreamWriter;
}

/** Keeps the intake's contract as the ledger does: it fences old writers, and commits later than it accepts. */
export class MemoryIntake implements Intake {
  readonly records: Raw[] = [];
  readonly alarms: Alarm[] = [];
  readonly opened: string[] = [];
  /** While these are pending, calls and commits wait. */
  available: Promise<unknown> = Promise.resolve();
  committing: Promise<unknown> = Promise.resolve();
  /** How many records `write` has accepted, committed or not. */
  accepted = 0;
  private readonly streams = new Map<string, Stream>();

  constructor(positions: Record<string, number> = {}) {
    for (const [name, committed] of Object.entries(positions)) this.streams.set(name, { committed });
  }

  committed(name: string): number | undefined {
    return this.streams.get(name)?.committed;
  }

  values(stream?: string): string[] {
    return this.records.filter((raw) => !stream || raw.origin.stream === stream).map((raw) => raw.bytes.toString());
  }

  forget(name: string, key: string): void {
    const stream = this.streams.get(name)!;
    stream.memory = stream.memory?.filter(([known]) => known !== key);
  }

  /** Drops the stream's writer and whatever it has not committed. */
  fence(name: string): void {
    this.streams.get(name)!.writer = undefined;
  }

  async open(name: string): Promise<StreamWriter> {
    await this.available;
    this.opened.push(name);
    const stream = this.streams.get(name) ?? {};
    this.streams.set(name, stream);
    let position = stream.committed ?? 0;
    let commits: Promise<unknown> = Promise.resolve();
    const checkOwner = () => {
      if (stream.writer !== writer) throw new StreamLost(name);
    };
    const writer = {
      committed: stream.committed,
      memory: new StreamMemory(stream.memory),
      skip: async (next: number, alarm: Alarm) => {
        await writer.write([], next);
        await writer.flush();
        if (!this.alarms.some(({ id }) => id === alarm.id)) this.alarms.push(alarm);
      },
      write: async (records: Raw[], next: number) => {
        await this.available;
        checkOwner();
        for (const at of [...records.map((raw) => raw.origin.position + 1), next + 1]) {
          if (at <= position) throw new Error(`${name} went back to ${at - 1} from ${position}`);
          position = at;
        }
        position = next;
        this.accepted += records.length;
        const memory = writer.memory.entries("").map(([key, value]): [string, string] => [key, JSON.stringify(value)]);
        commits = commits.then(async () => {
          await this.committing;
          await new Promise((resolve) => setTimeout(resolve, 2));
          if (stream.writer !== writer) return;
          this.store(records);
          stream.memory = memory;
          stream.committed = writer.committed = next;
        });
      },
      flush: async () => {
        await commits;
        checkOwner();
      },
    };
    stream.writer = writer;
    return writer;
  }

  protected store(records: Raw[]): void {
    for (const raw of records) this.records.push(raw);
  }
}
