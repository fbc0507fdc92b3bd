// Times commands one after another on the same ledger, and sets two sizes of it side by side.
import { ROUNDS, spread, table, timed } from "./measure.js";

type Command = string[] | ((round: number) => string[]);

export class Stopwatch {
  readonly rows = new Map<string, { seconds: number[]; megabytes: number }>();

  constructor(
    private readonly options: string[] = [],
    private readonly env = {},
  ) {}

  of = (name: string) => this.rows.get(name)!;

  /** For a command that cannot be repeated, or takes long. Gives what it printed. */
  async once(name: string, args: string[], expectStatus = 0): Promise<string> {
    const { stdout, ...run } = await timed([...args, ...this.options], { env: this.env, expectStatus });
    this.#note(name, run);
    return stdout;
  }

  /** Several commands take turns, and share a row. */
  async rounds(name: string, ...commands: Command[]): Promise<void> {
    for (let round = 0; round < ROUNDS; round++) {
      for (const command of commands) await this.once(name, Array.isArray(command) ? command : command(round));
    }
  }

  /** For what does not end by itself. `after` is not timed. */
  async time(name: string, run: () => Promise<{ megabytes: number; after(): Promise<unknown> }>): Promise<void> {
    for (let round = 0; round < ROUNDS; round++) {
      const started = performance.now();
      const { megabytes, after } = await run();
      this.#note(name, { seconds: (performance.now() - started) / 1000, megabytes });
      await after();
    }
  }

  #note(name: string, { seconds, megabytes }: { seconds: number; megabytes: number }): void {
    const row = this.rows.get(name) ?? { seconds: [], megabytes };
    this.rows.set(name, { seconds: [...row.seconds, seconds], megabytes: Math.max(row.megabytes, megabytes) });
  }
}

/** The memory is that of the last size. */
export function smallAndLarge(title: string, sizes: Record<string, Stopwatch>): void {
  const watches = Object.values(sizes);
  table(`${title}; start-up included`, [
    ["Command", ...Object.keys(sizes).map((size) => `${size}, s`), "Peak MB"],
    ...[...watches.at(-1)!.rows].map(([name, { megabytes }]) => [
      name,
      ...watches.map((watch) => spread(watch.of(name).seconds)),
      megabytes,
    ]),
  ]);
}
