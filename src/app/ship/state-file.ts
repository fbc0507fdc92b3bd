import { type FileHandle, open, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { lockFolder } from "../../ledger/folder-lock.js";
import { reasonOf, UserError } from "../../model/errors.js";
import type { StateStore } from "../../sources/follow/places.js";
import { replacePrivateFile, syncFolder } from "../keys/write-private-file.js";

const FORMAT = "acs-trail-ship/1";
const MIN_REWRITE_BYTES = 1024 * 1024;

type Change = [key: string, json?: string | null];

/**
 * A journal, so that a save costs the same however many files there are. Each line is one save. A last line without
 * its line feed was cut off by a crash, and never counted. The file is replaced whenever it has doubled.
 */
export class StateFile implements StateStore {
  readonly entries = new Map<string, string>();
  #handle: FileHandle | undefined;
  #room = 0;

  private constructor(
    private readonly path: string,
    private readonly unlock: () => Promise<void>,
  ) {}

  static async open(folder: string): Promise<StateFile> {
    const refusal = `Another ship keeps its state in ${folder}. Give each its own --data-dir.`;
    const state = new StateFile(join(folder, "state.jsonl"), await lockFolder(join(folder, "lock"), refusal));
    try {
      await state.#load();
      await state.#rewrite();
      await syncFolder(dirname(folder));
      return state;
    } catch (error) {
      await state.close();
      throw error;
    }
  }

  async save(changes: Map<string, string | undefined>): Promise<void> {
    const line = Buffer.from(`${JSON.stringify([...changes])}\n`);
    this.#apply(changes);
    this.#room -= line.length;
    try {
      if (!this.#handle || this.#room < 0) return await this.#rewrite();
      await this.#handle.appendFile(line);
      await this.#handle.datasync();
    } catch (error) {
      throw new UserError(`Cannot save ship's place in ${this.path}: ${reasonOf(error)}.`);
    }
  }

  /** Every save is synced already. */
  flush = (): Promise<void> => Promise.resolve();

  async close(): Promise<void> {
    await this.#handle?.close();
    await this.unlock();
  }

  async #load(): Promise<void> {
    const text = await readFile(this.path, "utf8").catch((error) =>
      error.code === "ENOENT" ? `"${FORMAT}"\n` : Promise.reject(error),
    );
    const [format, ...saves] = text.split("\n").slice(0, -1);
    try {
      if (format !== `"${FORMAT}"`) throw new Error("unknown format");
      for (const save of saves) this.#apply(JSON.parse(save));
    } catch {
      throw new UserError(`${this.path} is damaged, or of a later release. Delete it to send every file again.`);
    }
  }

  #apply(changes: Iterable<Change>): void {
    for (const [key, json] of changes) {
      if (typeof json === "string") this.entries.set(key, json);
      else this.entries.delete(key);
    }
  }

  async #rewrite(): Promise<void> {
    const text = `"${FORMAT}"\n${JSON.stringify([...this.entries])}\n`;
    await replacePrivateFile(this.path, text);
    await this.#handle?.close();
    this.#handle = await open(this.path, "a");
    this.#room = Math.max(MIN_REWRITE_BYTES, text.length);
  }
}
