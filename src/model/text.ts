/** Longest session or request id that the ledger indexes. A record with a longer one is quarantined. */
export const MAX_ID_LENGTH = 256;
export const MAX_LABEL_LENGTH = 256;
export const MAX_PROSE_LENGTH = 4096;
/** Lists copied into events are cut to this many items. */
export const MAX_LIST_LENGTH = 256;

export const isStorableId = (id: string): boolean =>
  id.length > 0 && id.length <= MAX_ID_LENGTH && !id.includes("\0") && id.isWellFormed();

/** Untrusted text as Postgres, protobuf and SIEMs accept it: bounded, well formed and free of NUL. */
export function label(text: string, limit = MAX_LABEL_LENGTH): string {
  const bounded = text.length > limit ? `${text.slice(0, limit - 1)}…` : text;
  return (bounded.includes("\0") ? bounded.replaceAll("\0", "\uFFFD") : bounded).toWellFormed();
}

export const asLabel = (value: unknown): string | undefined => (typeof value === "string" ? label(value) : undefined);

/** Untrusted text for a terminal: controls, line separators and direction marks are shown as escapes. */
export const printable = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);

/** Untrusted text inside a sentence. */
export const quoted = (text: string): string => printable(JSON.stringify(label(text, 80)));

/** JSON leaves C1 controls and direction marks as they are; escaped, they mean the same and cannot steer a terminal. */
export const terminalSafe = (json: string): string =>
  json.replace(
    /[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
