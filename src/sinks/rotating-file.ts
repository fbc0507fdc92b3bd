import type { BigIntStats } from "node:fs";
import { readdir, rename, rm, stat, writeFile } from "node:fs/promises";
import { join, parse } from "node:path";
import { reasonOf, UserError } from "../model/errors.js";
import { printable } from "../model/text.js";
import type { FileSettings } from "./backend-settings.js";
import { bookmarkAtEnd, openOcsfFileSink } from "./ocsf-file.js";
import type { Sink, SinkContext } from "./sink.js";

const DAY_MS = 86_400_000;
/** A time in UTC, such as 2027-01-02T09-30-00.120Z. Some file systems refuse a colon. */
const STAMP = /^(\d{4}-\d\d-\d\dT\d\d)-(\d\d)-(\d\d\.\d{3}Z)$/;

/** The OCSF file, renamed after the time of its last write once it is large or old enough. */
export async function openFileSink(name: string, settings: FileSettings, context: SinkContext): Promise<Sink<Buffer>> {
  const { path, rotate_megabytes: megabytes, rotate_daily: isDaily, keep_files: keep } = settings;
  const rotates = isDaily || megabytes !== undefined;
  if (keep !== undefined && !rotates) throw new UserError("keep_files needs rotate_megabytes or rotate_daily.");
  const file = { ...(await openOcsfFileSink(path, context.ocsf)), name };
  if (!rotates) return file;
  const maxBytes = (megabytes ?? Number.POSITIVE_INFINITY) * 1024 * 1024;

  function isDue({ size, mtime }: BigIntStats, lines: Buffer[]): boolean {
    const isOld = isDaily && Math.floor(mtime.getTime() / DAY_MS) < Math.floor(Date.now() / DAY_MS);
    return size > 0 && (isOld || lines.reduce((sum, line) => sum + file.sizeOf(line), Number(size)) > maxBytes);
  }

  async function rotateIfDue(lines: Buffer[], bookmark: string | undefined): Promise<void> {
    const stats = await stat(path, { bigint: true }).catch(() => undefined);
    // What follows the bookmark may be a delivery that a crash interrupted. It is finished in the same file.
    if (!stats?.isFile() || bookmark !== bookmarkAtEnd(stats) || !isDue(stats, lines)) return;
    const earlier = await rotatedFiles(path);
    const target = rotatedName(path, Math.max(stats.mtime.getTime(), (earlier.at(-1)?.time ?? 0) + 1));
    // A rename would replace a file that another process has just given this name, so the name is claimed first.
    await writeFile(target, "", { flag: "wx", mode: 0o600 });
    await rename(path, target).catch(async (error) => {
      await rm(target);
      throw error;
    });
    if (keep === undefined) return;
    for (const old of earlier.slice(0, Math.max(earlier.length + 1 - keep, 0))) await rm(old.path, { force: true });
  }

  return {
    ...file,
    limits: { ...file.limits, bytes: Math.min(file.limits.bytes, maxBytes) },
    send: (lines, bookmark) =>
      rotateIfDue(lines, bookmark).then(
        () => file.send(lines, bookmark),
        (error) => ({ status: "hold", reason: printable(`Cannot rotate ${path}: ${reasonOf(error)}`) }),
      ),
  };
}

function rotatedName(path: string, time: number): string {
  const { dir, name, ext } = parse(path);
  return join(dir, `${name}-${new Date(time).toISOString().replaceAll(":", "-")}${ext}`);
}

/** Oldest first. Only a name that `rotatedName` gives counts, so no other file is ever deleted. */
async function rotatedFiles(path: string): Promise<{ path: string; time: number }[]> {
  const { dir, name, ext } = parse(path);
  return (await readdir(dir || ".")).sort().flatMap((entry) => {
    const stamp = entry.slice(name.length + 1, entry.length - ext.length);
    const time = STAMP.test(stamp) ? Date.parse(stamp.replace(STAMP, "$1:$2:$3")) : Number.NaN;
    const found = join(dir, entry);
    return !Number.isNaN(time) && rotatedName(path, time) === found ? [{ path: found, time }] : [];
  });
}
