import type { LogFile } from "./log-file.js";
import { oldestFirst, rotatedName } from "./rotation.js";
import type { Watched } from "./watched.js";

/** A writer goes on in a rotated file until it is told to reopen. These say how long it may be silent. */
const ROTATED_QUIET_MS = 5000;
const UNLISTED_QUIET_MS = 60_000;

export interface Family {
  name: string;
  /** Oldest first. */
  members: LogFile[];
  /** Without a file of the family's own name, `a.1` and `a.2` may be two logs that are written side by side. */
  isOneLog: boolean;
}

/** Groups the files with those that they were rotated from, and marks the ones that are over. */
export function familiesOf(watched: Watched, knownFamily: (file: LogFile) => string | undefined): Family[] {
  const byName = new Map<string, LogFile[]>();
  for (const file of watched.files.values()) {
    const name = knownFamily(file) ?? rotatedName(file.path).family;
    byName.set(name, [...(byName.get(name) ?? []), file]);
  }
  const now = Date.now();
  return Array.from(byName, ([name, members]) => {
    // Files that have lost their names left first, in the order in which they were found.
    members.sort((a, b) =>
      a.isListed && b.isListed ? oldestFirst(name, a.path, b.path) : Number(a.isListed) - Number(b.isListed),
    );
    const isOneLog = watched.wasAskedFor(name) || members.some(({ path }) => path === name);
    const newest = members.findLastIndex(({ size }) => size > 0);
    for (const [index, file] of members.entries()) {
      const isSucceeded = isOneLog && index < newest && now - file.modifiedAt > ROTATED_QUIET_MS;
      file.isOver = isSucceeded || isAbandoned(file);
    }
    return { name, members, isOneLog };
  });
}

export const isAbandoned = ({ isListed, changedAt }: LogFile): boolean =>
  !isListed && Date.now() - changedAt > UNLISTED_QUIET_MS;
