import type { Log } from "../../model/log.js";
import { unreadable } from "../file/unreadable.js";
import { FileChanged } from "./log-file.js";

const MAX_REMEMBERED = 10_000;

/** What is left out and why. Every look finds the same things again, so each is said once. */
export class Notices {
  readonly skipped = new Set<string>();
  readonly unfinished = new Set<string>();
  /** The paths that could not be read. */
  readonly failed = new Set<string>();
  readonly #said = new Set<string>();

  constructor(private readonly log: Log) {}

  skip(path: string, reason: string): void {
    if (this.skipped.size < MAX_REMEMBERED) this.skipped.add(path);
    this.say("info", `Skipped ${path}: ${reason}.`);
  }

  fail(path: string, error: unknown): void {
    if (error instanceof FileChanged) return;
    if (this.failed.size < MAX_REMEMBERED) this.failed.add(path);
    this.say("error", `${unreadable(path, error).message}.`);
  }

  say(level: keyof Log, message: string): void {
    if (this.#said.has(message)) return;
    if (this.#said.size >= MAX_REMEMBERED) this.#said.clear();
    this.#said.add(message);
    this.log[level](message);
  }
}
