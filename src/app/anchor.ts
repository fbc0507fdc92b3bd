import { stat } from "node:fs/promises";
import { type Checkpoint, parseCheckpoint, verifyCheckpoint } from "../evidence/checkpoint.js";
import { Batch } from "../ledger/batch.js";
import type { Database, Sql } from "../ledger/database.js";
import {
  claimOrigin,
  type LogHead,
  lockLogHead,
  MAX_SIGNER_PAUSE_MS,
  noteCheckpointSent,
  readLogHead,
  treeExtends,
} from "../ledger/log.js";
import type { Log } from "../model/log.js";
import { quoted } from "../model/text.js";
import { CannotSign, extendLog, NEW_LOG, signedFrontier } from "./anchoring/extend-log.js";
import { keepCheckpoint, readKeptCheckpoint } from "./checkpoint-file.js";
import { initKeys, type Keys, keyFilePath, loadKeys, newOrigin } from "./keys/key-store.js";

export { CannotSign };

export interface AnchorSettings {
  dataDir: string;
  /** Where the newest checkpoint is kept outside the database. */
  file: string;
  sendEveryMs: number;
}

export interface Occasion {
  /** Send the checkpoint to the sinks even if it is not yet due. */
  sendNow?: boolean;
  /** If it fails, it is soon tried again. */
  isRoutine?: boolean;
}

/** With the half second between tries, another worker signs within 2 s of this one's freezing. */
const MIN_SIGNER_PAUSE_MS = 1200;

/** Appends committed batches to the Merkle log and signs its head. Every worker runs one; the database admits one. */
export class Anchorer {
  #keys: { keys: Keys; version: string } | undefined;
  /** The newest checkpoint that this worker has checked or signed. */
  #known: { note: string; checkpoint: Checkpoint } | undefined;
  /** How long the last signing took. A worker that is merely busy is allowed longer pauses, or it would never sign. */
  #tookMs = 0;

  constructor(
    private readonly database: Database,
    private readonly settings: AnchorSettings,
    private readonly log: Log,
  ) {}

  /** Makes keys for a ledger that has never had any. The database lets only one worker do so. */
  async prepare(): Promise<void> {
    const { dataDir } = this.settings;
    const keys = await loadKeys(dataDir);
    const origin = keys?.signer.origin ?? newOrigin();
    await this.database.transaction(async (sql) => {
      if (!(await claimOrigin(sql, origin)) || keys) return;
      await initKeys(dataDir, { origin });
      if (this.database.embedded) return;
      this.log.warn(
        `Made this ledger's signing keys in ${keyFilePath(dataDir)}. Back them up, and give them to every worker.`,
      );
    });
  }

  /** Signs what is new, unless another worker is doing so. Returns how many batches are under the newest checkpoint. */
  async anchor({ sendNow = false, isRoutine = false }: Occasion = {}): Promise<number> {
    const seen = await readLogHead(this.database);
    const size = this.#known?.checkpoint.size ?? 0;
    const unchanged = seen.note === (this.#known?.note ?? null) && seen.batches === size;
    if (unchanged && !this.#isDueToSend(seen, size, sendNow)) return size;

    const keys = await this.#loadKeys();
    const kept = await this.#kept(keys);
    const pauseMs = isRoutine
      ? Math.min(MAX_SIGNER_PAUSE_MS, Math.max(MIN_SIGNER_PAUSE_MS, 2 * this.#tookMs))
      : undefined;
    const began = Date.now();
    const signing = this.database.transaction(async (sql) => {
      const head = await lockLogHead(sql, pauseMs);
      if (!head) return undefined;
      const stored = this.#checkStored(head, keys);
      for (const earlier of kept) await checkExtends(sql, stored, earlier);
      const signed = (await extendLog(sql, await signedFrontier(sql, stored), keys.signer)) ?? head.note;
      const checkpoint = signed === null ? undefined : parseCheckpoint(signed);
      if (signed && checkpoint && this.#isDueToSend(head, checkpoint.size, sendNow))
        await send(sql, checkpoint, signed);
      return signed;
    });
    const note = await signing.finally(() => {
      this.#tookMs = Date.now() - began;
    });
    if (note) await this.#publish(note);
    return this.#known?.checkpoint.size ?? 0;
  }

  #isDueToSend({ sent_size: sentSize, sent_at: sentAt }: LogHead, size: number, now: boolean): boolean {
    // A time in the future, from a wrong clock or a doctored row, must not hold checkpoints back.
    return size > sentSize && (now || Math.abs(Date.now() - Number(sentAt)) >= this.settings.sendEveryMs);
  }

  async #publish(note: string): Promise<void> {
    const checkpoint = parseCheckpoint(note);
    if (!checkpoint || note === this.#known?.note) return;
    await keepCheckpoint(this.settings.file, note);
    this.#known = { note, checkpoint };
  }

  /** Read again whenever the file changes, so that a rotation needs no restart. */
  async #loadKeys(): Promise<Keys> {
    const { dataDir } = this.settings;
    const stats = await stat(keyFilePath(dataDir)).catch(() => undefined);
    const version = `${stats?.ino}:${stats?.mtimeMs}`;
    const keys = version === this.#keys?.version ? this.#keys.keys : await loadKeys(dataDir);
    if (!keys) {
      throw new CannotSign(
        `This worker cannot sign: the ledger has keys, but ${keyFilePath(dataDir)} is missing. Copy it from the worker that made it.`,
      );
    }
    this.#keys = { keys, version };
    return keys;
  }

  /** The checkpoints of this log that are known outside the database. */
  async #kept({ signer }: Keys): Promise<Checkpoint[]> {
    const note = await readKeptCheckpoint(this.settings.file);
    const filed = note === undefined || note === this.#known?.note ? undefined : parseCheckpoint(note);
    return [filed, this.#known?.checkpoint].filter((one): one is Checkpoint => one?.origin === signer.origin);
  }

  #checkStored({ origin, note }: LogHead, { signer, trust }: Keys): Checkpoint | undefined {
    if (origin !== null && origin !== signer.origin) {
      throw new CannotSign(
        `Signing has stopped: the ledger's log is ${quoted(origin)}, but this worker's keys are for ${quoted(signer.origin)}. Give every worker the same keys.json. ${NEW_LOG}`,
      );
    }
    if (note === null) return undefined;
    const checked = note === this.#known?.note ? this.#known : verifyCheckpoint(note, trust);
    if ("checkpoint" in checked && checked.checkpoint.origin === signer.origin) return checked.checkpoint;
    const reason = "reason" in checked ? checked.reason : "It is of an earlier log.";
    throw new CannotSign(
      `Signing has stopped: the ledger's checkpoint is not by this worker's keys. ${reason} After a rotation, give every worker the new keys.json.`,
    );
  }
}

async function checkExtends(sql: Sql, stored: Checkpoint | undefined, earlier: Checkpoint): Promise<void> {
  if (stored && (await treeExtends(sql, stored, earlier))) return;
  const size = stored?.size ?? 0;
  const how =
    size < earlier.size
      ? `${earlier.size} batches were signed, and it knows of ${size}`
      : `its first ${earlier.size} batches are not those that were signed`;
  const otherCause = stored ? "" : " If this is another ledger, give it a --data-dir of its own.";
  throw new CannotSign(
    `Signing has stopped: the database has gone back behind its last checkpoint (${how}). ${NEW_LOG}${otherCause}`,
  );
}

/** As an event, a checkpoint reaches every sink with the guarantees of any other. */
async function send(sql: Sql, { origin, size }: Checkpoint, note: string): Promise<void> {
  await noteCheckpointSent(sql, origin, size, note);
  const batch = new Batch(Date.now());
  batch.events.push({ kind: "checkpoint", time: batch.time, origin, size, note });
  await batch.write(sql);
}
