/** A pattern is a whole value, or the start of one followed by `*`. */
export const matchesAny = (patterns: string[], value: string): boolean =>
  patterns.includes(value) || patterns.some((one) => one.endsWith("*") && value.startsWith(one.slice(0, -1)));
