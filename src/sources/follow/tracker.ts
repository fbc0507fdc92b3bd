import { markOf } from "../../model/mark.js";
import { cut, type Piece, START } from "./cut.js";
import { type Family, familiesOf } from "./families.js";
import { EDGE_BYTES, fingerprintOf, hasEdges, headOf, isSame, startsWith } from "./fingerprint.js";
import { FileChanged, type LogFile } from "./log-file.js";
import type { Notices } from "./notices.js";
import { type Place, type Places, randomId } from "./places.js";
import type { Watched } from "./watched.js";

const RECORDS_TO_JUDGE_BY = 50;
const HOLE = markOf(Buffer.alloc(EDGE_BYTES));

export interface Followed {
  file: LogFile;
  place: Place;
}

export interface Admission {
  /** Whether the file is the program's own state, output or secret. */
  isOwn(file: LogFile): boolean;
  isLog(firstRecords: Buffer[]): boolean;
}

/** Works out which file has the content of which place, and gives new content a place. */
export class Tracker {
  readonly #byInode = new Map<string, Place>();
  /** The file as it was when it was last found to have its place's content. */
  readonly #checked = new WeakMap<LogFile, { version: string; size: number }>();
  /** The states in which files were found to have nothing to send. */
  readonly #passedOver = new WeakMap<LogFile, string>();
  readonly #originalOf = new WeakMap<LogFile, Followed>();

  constructor(
    private readonly watched: Watched,
    private readonly places: Places,
    private readonly admission: Admission,
    private readonly notices: Notices,
  ) {
    for (const place of places.all) if (place.inode !== undefined) this.#byInode.set(place.inode, place);
  }

  /** The files to send from, each family's oldest first. `isSettled` is false if one changed under our hands. */
  async assign(): Promise<{ followed: Followed[]; isSettled: boolean }> {
    const { files } = this.watched;
    for (const [inode, place] of this.#byInode) if (!files.has(inode)) this.#vacate(place);
    const failures = new Map<LogFile, unknown>();
    const attempt = async (file: LogFile, work: () => Promise<void>) => {
      await work().catch((error) => {
        failures.set(file, error);
        this.notices.fail(file.path, error);
      });
      await this.watched.release(file);
    };
    for (const file of files.values()) await attempt(file, () => this.#check(file));

    const followed: Followed[] = [];
    const hasChanged = (file: LogFile) => failures.get(file) instanceof FileChanged;
    for (const family of familiesOf(this.watched, (file) => this.#byInode.get(file.inode)?.family)) {
      const placed: Followed[] = [];
      // A family in the middle of a rotation waits for the next round, to stay in order.
      let isMoving = family.members.some(hasChanged);
      for (const file of family.members) {
        if (!isMoving && this.#isUnjudged(file)) await attempt(file, () => this.#admit(file, family, placed.at(-1)));
        isMoving ||= hasChanged(file);
        const place = this.#byInode.get(file.inode);
        if (place && !failures.has(file)) placed.push({ file, place });
      }
      if (!isMoving) followed.push(...placed);
    }
    const isSettled = ![...failures.keys()].some(hasChanged);
    return { followed: followed.filter(({ file, place }) => place.inode === file.inode), isSettled };
  }

  /** Whether all of the file has been sent, or none of it will be. */
  isDone(file: LogFile): boolean {
    const place = this.#byInode.get(file.inode);
    return place ? place.sentVersion === file.version : !this.#isUnjudged(file);
  }

  /** Looks at the file afresh. Rejects with `FileChanged` if it no longer has its place's content. */
  async confirm(file: LogFile): Promise<void> {
    await file.look();
    await this.#check(file);
  }

  /** Has all of the file compared with its place at the next look. */
  doubt(file: LogFile): void {
    this.#checked.delete(file);
  }

  #isUnjudged(file: LogFile): boolean {
    if (this.#byInode.has(file.inode) || file.isStray) return false;
    const original = this.#originalOf.get(file);
    return (
      this.#passedOver.get(file) !== file.state ||
      (original !== undefined && original.place.inode !== original.file.inode)
    );
  }

  async #check(file: LogFile): Promise<void> {
    const place = this.#byInode.get(file.inode);
    const checked = this.#checked.get(file);
    if (!place || checked?.version === file.version) return;
    const { version, size } = file;
    const hasGrown = checked !== undefined && size > checked.size && !file.isCompressed;
    const holds = hasGrown ? hasEdges : startsWith;
    if (place.sentVersion === version || (await holds(file, place.bookmark.print))) {
      this.#checked.set(file, { version, size });
      return;
    }
    this.#vacate(place);
    // If it was copied before it was truncated, only a later listing is sure to show the copy.
    throw new FileChanged();
  }

  async #admit(file: LogFile, { name: family, isOneLog }: Family, previous: Followed | undefined): Promise<void> {
    await file.look();
    const { state } = file;
    this.#originalOf.delete(file);
    this.notices.unfinished.delete(file.path);
    if (this.admission.isOwn(file)) await this.#skip(file, "it is acs-trail's own state, output or secret");
    else if (file.size > 0 && !(await this.#recognise(file, family))) {
      const first = await firstPiece(file);
      if (first && !file.isNamed && !this.admission.isLog(first.records.map(({ bytes }) => bytes))) {
        await this.#skip(file, "it is not an ACS log");
      } else if (first) {
        const id = randomId();
        const continues = previous && isOneLog && wasRotated(previous.file, family) && this.#canGoOn(previous.place);
        const stream = continues ? previous.place.stream : this.places.startStream(id);
        this.#occupy({ id, stream, family, bookmark: { ...START, print: first.after.print } }, file);
      } else this.notices.unfinished.add(file.path);
    }
    this.#passedOver.set(file, state);
  }

  async #skip(file: LogFile, reason: string): Promise<void> {
    this.notices.skip(file.path, reason);
    await this.watched.letGo(file);
  }

  /** False once the stream's last file is gone: its next positions may have been sent with other content. */
  #canGoOn(place: Place): boolean {
    const { current } = this.places.streamOf(place);
    return current === place.id || [...this.#byInode.values()].some(({ id }) => id === current);
  }

  /** Whether the content is known: the file then has taken over a place, or is a copy of a file that has one. */
  async #recognise(file: LogFile, family: string): Promise<boolean> {
    const head = await headOf(file);
    const marks: string[] = [];
    const alike = [...this.places.all].filter(({ family: other, inode, bookmark: { print } }) => {
      const length = Math.min(print.length, EDGE_BYTES);
      marks[length] ??= markOf(head.subarray(0, length));
      // A copy that has only just begun is shorter than the head.
      return marks[length] === print.head || (head.length < length && other === family && inode !== undefined);
    });
    for (const place of alike.sort((a, b) => b.bookmark.print.length - a.bookmark.print.length)) {
      const holder = this.watched.files.get(place.inode ?? "");
      if (!holder) {
        if (await this.#takeOver(place, file, family)) return true;
        continue;
      }
      try {
        await holder.look();
        if (!holder.isListed && holder.size > 0 && (await startsWith(file, await fingerprintOf(holder)))) {
          this.#passedOver.set(holder, holder.state);
          this.#occupy(place, file);
          return true;
        }
        // What follows a rotation is new, even if it reads the same.
        if (file.isListed && file.path === place.family) continue;
        if (head.length > 0 && (await startsWith(holder, await fingerprintOf(file)))) {
          this.#originalOf.set(file, { file: holder, place });
          this.notices.skip(file.path, `so far it is a copy of ${holder.path}`);
          return true;
        }
        // The original may have been truncated just now, which leaves its place to this copy.
        if (!holder.isCompressed && !(await hasEdges(holder, place.bookmark.print))) throw new FileChanged();
      } finally {
        await this.watched.release(holder);
      }
    }
    return false;
  }

  async #takeOver(place: Place, file: LogFile, family: string): Promise<boolean> {
    const { offset, print } = place.bookmark;
    const found = await fingerprintOf(file, print.length);
    if (!isSame(found, print)) {
      // Copy-truncate leaves out the lines written between its two steps. Those that were sent are not sent again.
      const isRotated = family === place.family && file.path !== family;
      const justGone = Date.now() - (place.goneAt ?? 0) < 60_000;
      const isSent = offset === print.length && found.length < offset;
      if (!isRotated || !justGone || !isSent || print.head === HOLE) return false;
      place.bookmark = { ...place.bookmark, offset: found.length, print: found };
    }
    this.#occupy(place, file);
    return true;
  }

  #occupy(place: Place, { inode }: LogFile): void {
    this.#byInode.delete(place.inode ?? "");
    this.#byInode.set(inode, place);
    this.places.set(Object.assign(place, { inode, sentVersion: undefined, goneAt: undefined }));
  }

  #vacate(place: Place): void {
    const file = this.watched.files.get(place.inode ?? "");
    if (file) this.#passedOver.delete(file);
    this.#byInode.delete(place.inode ?? "");
    this.places.set(Object.assign(place, { inode: undefined, goneAt: Date.now() }));
  }
}

/** Moved aside, as opposed to deleted or replaced. */
const wasRotated = ({ path, isDeleted }: LogFile, family: string) => path !== family || !isDeleted;

async function firstPiece(file: LogFile): Promise<Piece | undefined> {
  for await (const piece of cut(file, START, RECORDS_TO_JUDGE_BY, file.isOver)) {
    return piece === "unfinished" ? undefined : piece;
  }
  return undefined;
}
