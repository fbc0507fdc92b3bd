import type { BigIntStats } from "node:fs";
import { isLog } from "../../decode/decode.js";
import type { Log } from "../../model/log.js";
import { label, MAX_PROSE_LENGTH } from "../../model/text.js";
import { cut, type Piece } from "../../sources/follow/cut.js";
import { isAbandoned } from "../../sources/follow/families.js";
import { FileChanged, type LogFile } from "../../sources/follow/log-file.js";
import { Notices } from "../../sources/follow/notices.js";
import { Places, type StateStore } from "../../sources/follow/places.js";
import { type Followed, Tracker } from "../../sources/follow/tracker.js";
import { Watched } from "../../sources/follow/watched.js";
import { pause } from "../waking.js";
import { MAX_PARCEL_LINES, type Parcel } from "./destination.js";
import { LineKeys } from "./line-keys.js";

const POLL_MS = 250;
const MAX_POLL_MS = 10_000;
/** With very many files, looking for changes takes no more than this share of the time. */
const LOOKING_SHARE = 0.1;

export interface OwnFiles {
  isOwnFile(file: LogFile): boolean;
  isOwnFolder(stats: BigIntStats): boolean;
}

export interface FollowerOptions extends Pick<Parcel, "host" | "labels"> {
  patterns: string[];
  own: OwnFiles;
  store: StateStore;
  log: Log;
  /** Only once this resolves does the place move past the parcel. */
  send(parcel: Parcel): Promise<void>;
}

/** Sends what is new in the files, a round at a time, and keeps their places. */
export class Follower {
  readonly notices: Notices;
  readonly #places: Places;
  readonly #watched: Watched;
  readonly #tracker: Tracker;
  readonly #keys = new LineKeys();
  /** The states in which files were read as far as they can be. */
  readonly #exhausted = new WeakMap<LogFile, string>();
  #hasStarted = false;
  #nextLookAt = 0;

  constructor(private readonly options: FollowerOptions) {
    const { patterns, own, store, log } = options;
    this.notices = new Notices(log);
    this.#places = new Places(store);
    this.#watched = new Watched(patterns, own.isOwnFolder, this.notices);
    this.#tracker = new Tracker(this.#watched, this.#places, { isOwn: own.isOwnFile, isLog }, this.notices);
  }

  /** The patterns that stand for nothing yet. */
  get missing(): string[] {
    return this.#watched.missing;
  }

  async follow(stopped: AbortSignal, afterRound?: () => Promise<void>): Promise<void> {
    while (!stopped.aborted) {
      await this.round(stopped);
      for (const pattern of this.missing) this.notices.say("info", `Waiting for ${pattern}, which does not exist yet.`);
      if (!stopped.aborted) await afterRound?.();
      await this.#untilNextLook(stopped);
    }
  }

  /** Sends what is there now. Returns false if a file changed in such a way that another round is needed. */
  async round(stopped: AbortSignal): Promise<boolean> {
    await this.look();
    if (!this.#hasStarted) await this.#watched.findRenamed(this.#places.all);
    this.#hasStarted = true;

    const abandoned = [...this.#watched.files.values()].filter(isAbandoned);
    let { followed, isSettled } = await this.#tracker.assign();
    for (const files of byStream(followed)) isSettled = (await this.#sendStream(files, stopped)) && isSettled;
    this.#places.forgetLongGone();
    await this.#lookingMeanwhile(this.#places.save().then(() => this.options.store.flush()));
    if (isSettled) for (const file of abandoned.filter(isAbandoned)) await this.#watched.drop(file);
    await this.#watched.makeRoom((file) => this.#tracker.isDone(file));
    return isSettled;
  }

  /** Finds and opens the files that have appeared. */
  async look(): Promise<void> {
    const startedAt = performance.now();
    await this.#watched.refresh();
    const now = performance.now();
    this.#nextLookAt = now + Math.min(MAX_POLL_MS, Math.max(POLL_MS, (now - startedAt) / LOOKING_SHARE));
  }

  close(): Promise<void> {
    return this.#watched.close();
  }

  #untilNextLook(stopped: AbortSignal): Promise<void> {
    return pause(Math.max(0, this.#nextLookAt - performance.now()), stopped);
  }

  /** During an outage or a long backlog, rotation must not be able to delete a file that has not been opened. */
  async #lookingMeanwhile(work: Promise<void>): Promise<void> {
    const over = new AbortController();
    const keepLooking = async () => {
      for (await this.#untilNextLook(over.signal); !over.signal.aborted; await this.#untilNextLook(over.signal)) {
        await this.look();
      }
    };
    // The next round meets the same fault, if it lasts.
    const looking = keepLooking().catch(() => {});
    await work.finally(() => {
      over.abort();
      return looking;
    });
  }

  /** The stream's current file goes first: after a crash, its next records may have been sent already. */
  async #sendStream(files: [Followed, ...Followed[]], stopped: AbortSignal): Promise<boolean> {
    const { current } = this.#places.streamOf(files[0].place);
    const isCurrent = ({ place }: Followed) => Number(place.id === current);
    const finished = new Set<string>();
    for (const followed of files.toSorted((a, b) => isCurrent(b) - isCurrent(a))) {
      const { file, place } = followed;
      if (place.sentVersion !== file.version && this.#exhausted.get(file) !== file.state) {
        const outcome = await this.#sendFile(followed, finished, stopped).finally(() => this.#watched.release(file));
        if (outcome === "interrupted") return false;
        if (outcome === "unreadable") continue;
      }
      finished.add(place.id);
    }
    return true;
  }

  async #sendFile(followed: Followed, finished: Set<string>, stopped: AbortSignal) {
    const { file, place } = followed;
    let isSending = false;
    let state: string | undefined;
    try {
      if (stopped.aborted) return "interrupted";
      await this.#tracker.confirm(file);
      const { version, path } = file;
      state = file.state;
      this.notices.unfinished.delete(path);
      for await (const piece of cut(file, place.bookmark, MAX_PARCEL_LINES, file.isOver)) {
        if (stopped.aborted) return "interrupted";
        if (piece === "unfinished") {
          this.notices.unfinished.add(path);
          this.#exhausted.set(file, state);
          return "sent";
        }
        isSending = true;
        await this.#lookingMeanwhile(this.#sendPiece(followed, piece, finished));
        isSending = false;
      }
      this.#places.set(Object.assign(place, { sentVersion: version }));
      return "sent";
    } catch (error) {
      if (isSending) throw error;
      if (error instanceof FileChanged) {
        this.#tracker.doubt(file);
        return "interrupted";
      }
      this.notices.fail(file.path, error);
      // Damaged compressed data stays as it is; a failing disk or mount may recover.
      if (state !== undefined && file.isCompressed) this.#exhausted.set(file, state);
      return "unreadable";
    }
  }

  async #sendPiece({ file, place }: Followed, { records, after }: Piece, finished: Set<string>): Promise<void> {
    const { host, labels, send } = this.options;
    const places = this.#places;
    const { current } = places.streamOf(place);
    if (current !== place.id) {
      // Positions that another file may have filled are never used again.
      if (finished.has(current)) places.setStream({ ...places.streamOf(place), current: place.id });
      else places.set(Object.assign(place, { stream: places.startStream(place.id) }));
    }
    // The fingerprint is saved ahead, so that after a crash these positions go to the same bytes or to none.
    places.set(Object.assign(place, { bookmark: { ...place.bookmark, print: after.print } }));
    await places.save();

    const stream = places.streamOf(place);
    const lines = this.#keys.of(records, stream, places.memoryOf(stream));
    await send({ stream: stream.id, host, labels, file: label(file.path, MAX_PROSE_LENGTH), lines });
    places.set(Object.assign(place, { bookmark: after }));
    places.setStream({ ...stream, position: stream.position + lines.length });
  }
}

function byStream(followed: Followed[]): Iterable<[Followed, ...Followed[]]> {
  const streams = new Map<string, [Followed, ...Followed[]]>();
  for (const one of followed) {
    if (!streams.get(one.place.stream)?.push(one)) streams.set(one.place.stream, [one]);
  }
  return streams.values();
}
