const STAMP = String.raw`\d{4}-?\d\d-?\d\d[\dTZ:._+-]*`;
const NUMBERED = /^(.*[^/])\.(\d{1,4})$/;
const STAMPED = new RegExp(`^(.*?[^/])[._-](${STAMP})$`);
const STAMPED_BEFORE_EXTENSION = new RegExp(String.raw`^(.*?[^/])[._-](${STAMP})(\.[A-Za-z]+)$`);

export interface RotatedName {
  /** The name that the file had while it was written. A log and its rotated files are a family. */
  family: string;
  number?: number;
  stamp?: string;
}

export const isCompressed = (path: string): boolean => path.toLowerCase().endsWith(".gz");

/** Knows `a.jsonl.1`, `a.jsonl-20270102`, `a.jsonl.2027-01-02T10` and `a-2027-01-02.jsonl`, each also with `.gz`. */
export function rotatedName(path: string): RotatedName {
  const name = isCompressed(path) ? path.slice(0, -".gz".length) : path;
  const stamped = STAMPED.exec(name) ?? STAMPED_BEFORE_EXTENSION.exec(name);
  if (stamped) return { family: `${stamped[1]}${stamped[3] ?? ""}`, stamp: stamped[2] };
  const [, family, number] = NUMBERED.exec(name) ?? [];
  return family === undefined ? { family: name } : { family, number: Number(number) };
}

/** Orders the names of one family. Modification times would not do: copying a folder changes them. */
export function oldestFirst(family: string, a: string, b: string): number {
  if (a === family || b === family) return Number(a === family) - Number(b === family);
  const [first, second] = [rotatedName(a), rotatedName(b)];
  // A file goes before its compressed copy, which may not be whole yet.
  const byForm = Number(isCompressed(a)) - Number(isCompressed(b));
  if (first.stamp === second.stamp) return (second.number ?? -1) - (first.number ?? -1) || byForm;
  if (first.stamp === undefined || second.stamp === undefined) return first.stamp === undefined ? 1 : -1;
  return first.stamp < second.stamp ? -1 : 1;
}
