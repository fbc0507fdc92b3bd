export const TAB = 0x09;
export const LINE_FEED = 0x0a;
export const CARRIAGE_RETURN = 0x0d;
export const SPACE = 0x20;
export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const COLON = 0x3a;
export const OPEN_ARRAY = 0x5b;
export const BACKSLASH = 0x5c;
export const CLOSE_ARRAY = 0x5d;
export const OPEN_OBJECT = 0x7b;
export const CLOSE_OBJECT = 0x7d;
export const BYTE_ORDER_MARK = Buffer.from("\uFEFF");

export const isBlank = (byte: number | undefined): boolean =>
  byte === SPACE || byte === LINE_FEED || byte === CARRIAGE_RETURN || byte === TAB;

/** Where the first `end` bytes end, less the whitespace that trails them. */
export function trimmedEnd(bytes: Buffer, end = bytes.length): number {
  let trimmed = end;
  while (trimmed > 0 && isBlank(bytes[trimmed - 1])) trimmed--;
  return trimmed;
}
