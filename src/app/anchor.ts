import { mkdir, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { type Checkpoint, parseCheckpoint, signCheckpoint, verifyCheckpoint } from "../evidence/checkpoint.js";
import { consistencyNodes, consistencyProof, Frontier, frontierNodes } from "../evidence/log-tree.js";
import { leafHash, verifyConsistency } from "../evidence/merkle.js";
import { Batch } from "../ledger/batch.js";
import type { Database, Sql } from "../ledger/database.js";
import {
  claimOrigin,
  type LogHead,
  lockLogHead,
  noteCheckpointSent,
  readLeaves,
  readLogHead,
  readNodes,
  storeCheckpoint,
} from "../ledger/log.js";
import { UserError } from "../model/errors.js";
import type { Log } from "../model/log.js";
import { quoted } from "../model/text.js";
import { readKeptCheckpoint } from "./checkpoint-file.js";
import { initKeys, type Keys, keyFilePath, loadKeys, newOrigin, rotateKeys } from "./keys/key-store.js";
import { replacePrivateFile } from "./keys/write-private-file.js";

const LEAVES_AT_ONCE = 10_000;

export interface AnchorSettings {
  dataDir: string;
  /** Where the newest checkpoint is kept outside the database. */
  file: string;
  sendEveryMs: number;
}

/** Signing has stopped, and an operator must act. The check is made again each time, so a remedy takes at once. */
export class CannotSign extends UserError {}

const NEW_LOG = 'After a real restore, run "acs-trail checkpoint --new-log".';

/** Appends committed batches to the Merkle log and signs its head. Every worker runs one; the database admits one. */
export class Anchorer {
  #keys: { keys: Keys; version: string } | undefined;
  /** The newest checkpoint that this worker has checked or signed. */
  #known: { note: string; checkpoint: Checkpoint } | undefined;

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
  async anchor(sendNow = false): Promise<number> {
    const seen = await readLogHead(this.database);
    const size = this.#known?.checkpoint.size ?? 0;
    const unchanged = seen.note === (this.#known?.note ?? null) && seen.batches === size;
    if (unchanged && !this.#isDueToSend(seen, size, sendNow)) return size;

    const keys = await this.#loadKeys();
    const kept = await this.#kept(keys);
    const note = await this.database.transaction(async (sql) => {
      const head = await lockLogHead(sql);
      if (!head) return undefined;
      const stored = this.#checkStored(head, keys);
      for (const earlier of kept) await checkExtends(sql, stored, earlier);
      const signed = (await extend(sql, head, stored, keys)) ?? head.note;
      const checkpoint = signed === null ? undefined : parseCheckpoint(signed);
      if (signed && checkpoint && this.#isDueToSend(head, checkpoint.size, sendNow))
        await send(sql, checkpoint, signed);
      return signed;
    });
    if (note) await this.#publish(note);
    return this.#known?.checkpoint.size ?? 0;
  }

  /** After a restore, or the loss of the keys: signs the surviving leaves under a new origin, citing the last checkpoint. */
  async startNewLog(lastCheckpoint: string | undefined): Promise<string> {
    const { dataDir, file } = this.settings;
    const follows = lastCheckpoint ?? (await readKeptCheckpoint(file)) ?? (await readLogHead(this.database)).note;
    if (!follows) throw new UserError("There is no earlier checkpoint to cite, so no new log is needed.");
    const origin = newOrigin();
    const keys = await ((await loadKeys(dataDir)) ? rotateKeys : initKeys)(dataDir, { origin });
    await this.database.transaction((sql) => new Batch(Date.now(), { follows }).write(sql));
    for (;;) {
      const note = await this.database.transaction(async (sql) => {
        const head = await lockLogHead(sql);
        if (!head) return undefined;
        return (await extend(sql, head, head.note ? parseCheckpoint(head.note) : undefined, keys)) ?? head.note;
      });
      if (!note) continue;
      await this.#publish(note);
      return note;
    }
  }

  #isDueToSend({ sent_size: sentSize, sent_at: sentAt }: LogHead, size: number, now: boolean): boolean {
    return size > sentSize && (now || Date.now() - (sentAt?.getTime() ?? 0) >= this.settings.sendEveryMs);
  }

  async #publish(note: string): Promise<void> {
    const checkpoint = parseCheckpoint(note);
    if (!checkpoint || note === this.#known?.note) return;
    await mkdir(dirname(this.settings.file), { recursive: true });
    await replacePrivateFile(this.settings.file, note);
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

const wentBack = (what: string) =>
  new CannotSign(`Signing has stopped: the database has gone back behind its last checkpoint (${what}). ${NEW_LOG}`);

async function checkExtends(sql: Sql, stored: Checkpoint | undefined, earlier: Checkpoint): Promise<void> {
  if (!stored || stored.size < earlier.size)
    throw wentBack(`${earlier.size} batches were signed, and it knows of ${stored?.size ?? 0}`);
  const nodes = await readNodes(sql, consistencyNodes(earlier.size, stored.size));
  const proof = consistencyProof(earlier.size, stored.size, nodes);
  if (!proof || !verifyConsistency(earlier.size, earlier.root, stored.size, stored.root, proof)) {
    throw wentBack(`its first ${earlier.size} batches are not those that were signed`);
  }
}

/** Returns the new checkpoint, or undefined if there are no new leaves. The stored tree is trusted only as signed. */
async function extend(sql: Sql, head: LogHead, stored: Checkpoint | undefined, { signer }: Keys) {
  const size = stored?.size ?? 0;
  const ids = frontierNodes(size);
  const lookup = await readNodes(sql, size > 0 ? [...ids, { level: 0, index: size - 1 }] : []);
  const hashes = ids.flatMap(({ level, index }) => lookup(level, index) ?? []).filter(({ length }) => length === 32);
  const frontier = hashes.length === ids.length ? new Frontier(size, hashes) : undefined;
  if (!frontier || (stored && !frontier.root().equals(stored.root))) {
    throw new CannotSign(
      'Signing has stopped: the stored Merkle tree is not the one that was signed. Run "acs-trail verify --all".',
    );
  }
  const leaves = await readLeaves(sql, Math.max(size - 1, 0), LEAVES_AT_ONCE);
  const last = size > 0 ? leaves.shift() : undefined;
  if (size > 0 && (head.batches < size || !last || !lookup(0, size - 1)?.equals(leafHash(last.leaf)))) {
    throw wentBack(`batch ${size - 1} is not the one that was signed`);
  }
  if (leaves.length === 0) return undefined;
  const nodes = leaves.flatMap(({ seq, leaf }) => {
    if (seq !== frontier.size)
      throw new CannotSign(`Signing has stopped: batch ${frontier.size} is missing from the ledger.`);
    return frontier.append(leafHash(leaf));
  });
  const note = signCheckpoint({ origin: signer.origin, size: frontier.size, root: frontier.root() }, signer);
  await storeCheckpoint(sql, signer.origin, note, nodes);
  return note;
}

/** As an event, a checkpoint reaches every sink with the guarantees of any other. */
async function send(sql: Sql, { origin, size }: Checkpoint, note: string): Promise<void> {
  await noteCheckpointSent(sql, origin, size, note);
  const batch = new Batch(Date.now());
  batch.events.push({ kind: "checkpoint", time: batch.time, origin, size, note });
  await batch.write(sql);
}
