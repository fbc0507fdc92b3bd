// Recovers checkpoints from what people keep: files, pastes and exports from a SIEM.
import { SIGNATURE_MARK } from "./note.js";

/** How often JSON may be wrapped in a JSON string, as Splunk does in `_raw`. */
const MAX_WRAPPING = 4;

const NOT_BASE64 = /[^A-Za-z\d+/=]/;
/** What `cat` makes of two notes when the first has lost its final newline. */
const JOINED_NOTES = new RegExp(`^(${SIGNATURE_MARK}\\S+ [A-Za-z\\d+/]+=+)([^=].*)$`);

/**
 * The distinct notes in `text`, in order within each form. One that is recognisable but damaged is returned too, to
 * fail verification: passing over it could hide the very checkpoint that shows a rollback.
 */
export function findCheckpoints(text: string): string[] {
  return [...new Set([...inPlainText(text), ...inJson(text, MAX_WRAPPING)])];
}

function inPlainText(text: string): string[] {
  const lines = linesOf(text);
  return [...inLines(lines), ...base64Runs(lines).flatMap((run) => inLines(linesOf(run)))];
}

/** Trimming also removes carriage returns and byte order marks. */
const linesOf = (text: string): string[] =>
  text.split("\n").flatMap((padded) => {
    const line = padded.trim();
    const [, signature, next] = JOINED_NOTES.exec(line) ?? [];
    return signature && next ? [signature, next.trim()] : [line];
  });

function inLines(lines: string[]): string[] {
  const startsNote = (origin: string, at: number) =>
    origin !== "" && /^\d+$/.test(lines[at + 1] ?? "") && !NOT_BASE64.test(lines[at + 2] ?? "");
  const starts = lines.flatMap((line, at) => (startsNote(line, at) ? [at] : []));
  return [0, ...starts].flatMap((start, place) => {
    const piece = lines.slice(start, starts[place]);
    const signed = piece.findLastIndex((line) => line.startsWith(SIGNATURE_MARK)) + 1;
    const isPreamble = place === 0;
    if (signed === 0 && isPreamble) return [];
    return [`${(signed === 0 ? piece : piece.slice(0, signed)).join("\n").trim()}\n`];
  });
}

/** Decodes each stretch of base64, which may be wrapped over several lines. */
function base64Runs(lines: string[]): string[] {
  const runs: string[] = [];
  let run = "";
  for (const line of [...lines, ""]) {
    // The start of a line is enough: a SIEM marks a value that it cut short with an ellipsis.
    const [encoded = ""] = line.split(NOT_BASE64, 1);
    run += encoded;
    if (encoded === line && line !== "" && line.length % 4 === 0 && !line.endsWith("=")) continue;
    if (run !== "") runs.push(run);
    run = "";
  }
  return runs.map((encoded) => Buffer.from(encoded, "base64").toString());
}

/** Reads strings and not structure, so that it takes any sequence of values, and an export that was cut short. */
function inJson(text: string, wrappingLeft: number): string[] {
  const found: string[][] = [];
  const colon = /\s*:/y;
  // A string that stands alone, as `jq` prints one, has no name.
  let isCheckpoint = true;
  for (let start = text.indexOf('"'); start !== -1; ) {
    const end = endOfString(text, start);
    const content = unescaped(text.slice(start + 1, end));
    colon.lastIndex = end + 1;
    if (colon.test(text)) isCheckpoint = /checkpoint$/i.test(content);
    else if (content.includes('"') && wrappingLeft > 0) found.push(inJson(content, wrappingLeft - 1));
    else if (isCheckpoint) found.push(inPlainText(content));
    start = text.indexOf('"', end + 1);
  }
  return found.flat();
}

/** The closing quote, or the end of the line if there is none. */
function endOfString(text: string, opening: number): number {
  let at = opening + 1;
  while (at < text.length && text[at] !== '"' && text[at] !== "\n") {
    at += text[at] === "\\" && text[at + 1] !== "\n" ? 2 : 1;
  }
  return at;
}

const unescaped = (content: string): string =>
  content.replace(/\\(?:["\\/bfnrt]|u[\dA-Fa-f]{4})/g, (sequence) => JSON.parse(`"${sequence}"`));
