const DATE_TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,12})?(Z|[+-]\d\d:?\d\d)?$/i;

// OCSF validators refuse earlier times, and OTLP's 64-bit nanoseconds end a few centuries later.
const EARLIEST = Date.UTC(1974, 0);
export const LATEST = Date.UTC(2200, 0) - 1;

/** Epoch milliseconds of an RFC 3339 time. One with no offset is read as UTC, never as this machine's zone. */
export function parseTime(value: unknown): number | undefined {
  if (typeof value !== "string") return undefined;
  const match = DATE_TIME.exec(value);
  if (!match) return undefined;
  return usableTime(Date.parse(match[1] ? value : `${value}Z`));
}

export const usableTime = (time: number): number | undefined => (time >= EARLIEST && time <= LATEST ? time : undefined);
