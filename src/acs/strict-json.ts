import { isAscii, isUtf8 } from "node:buffer";
import type { Json } from "./json.js";

export const MAX_DEPTH = 512;
/** A value of two bytes can take fifty times that in memory, so the size of a record is no bound by itself. */
export const MAX_VALUES = 2_000_000;
/** Writing a value's canonical text takes several times more again. */
export const MAX_CANONICAL_VALUES = 400_000;

/** Why a text has no single canonical form, so that two readers could take it to say different things. */
export type Flaw = "duplicate_key" | "invalid_utf8" | "lone_surrogate" | "number_out_of_range" | "inexact_integer";

export type Parsed =
  { value: Json; flaw?: Flaw; isDense?: true } | { problem: "not_json" | "too_deep" | "too_dense"; reason: string };

/** `JSON.parse`, and what it hides. With a flaw, `value` is a lossy reading that must never verify. */
export function parseStrict(bytes: Buffer): Parsed {
  const hasByteOrderMark = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf;
  const isPlain = isAscii(bytes);
  const text = bytes.toString(isPlain ? "latin1" : "utf8", hasByteOrderMark ? 3 : 0);
  const written = surveyText(text);
  if (written === undefined) return { problem: "too_deep", reason: `nested more than ${MAX_DEPTH} levels deep` };
  if (written.values > MAX_VALUES) return { problem: "too_dense", reason: `made of more than ${MAX_VALUES} values` };

  let value: Json;
  try {
    value = JSON.parse(text);
  } catch (error) {
    return { problem: "not_json", reason: syntaxReason(error) };
  }

  const parsed: Parsed = written.values > MAX_CANONICAL_VALUES ? { value, isDense: true } : { value };
  // However a repeated key is spelled, the value ends up with fewer members than the text.
  if (countMembers(value) !== written.members) return { ...parsed, flaw: "duplicate_key" };
  if (!isPlain && !isUtf8(bytes)) return { ...parsed, flaw: "invalid_utf8" };
  // Decoded bytes are well formed, so only an escape can spell half of a pair.
  if (text.includes("\\u") && !isWellFormed(value)) return { ...parsed, flaw: "lone_surrogate" };
  return written.numberFlaw === undefined ? parsed : { ...parsed, flaw: written.numberFlaw };
}

/** V8's messages quote the text, which may be a secret. Only a position at the very end is V8's own. */
function syntaxReason(error: unknown): string {
  const position = / at position (\d+)(?: \(line \d+ column \d+\))?$/.exec(String(error))?.[1];
  return position === undefined ? "not valid JSON" : `not valid JSON at position ${position}`;
}

const QUOTE = 0x22;
const PLUS = 0x2b;
const COMMA = 0x2c;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const NINE = 0x39;
const COLON = 0x3a;
const UPPER_E = 0x45;
const OPEN_ARRAY = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_ARRAY = 0x5d;
const LOWER_E = 0x65;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/** A double holds any number of this many digits. */
const SAFE_DIGITS = 15;

/** Undefined if the text is too deep. The other findings mean something only once the text has parsed. */
function surveyText(text: string): { members: number; values: number; numberFlaw: Flaw | undefined } | undefined {
  let members = 0;
  let values = 0;
  let depth = 0;
  let numberFlaw: Flaw | undefined;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (code === COLON) members++;
    else if (code === COMMA) values++;
    else if (code === OPEN_OBJECT || code === OPEN_ARRAY) {
      values++;
      if (++depth > MAX_DEPTH) return undefined;
    } else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) depth--;
    else if (code >= ZERO && code <= NINE) {
      const start = at;
      let hasExponent = false;
      for (; at + 1 < text.length; at++) {
        const next = text.charCodeAt(at + 1);
        if (next === LOWER_E || next === UPPER_E) hasExponent = true;
        else if ((next < ZERO || next > NINE) && next !== POINT && next !== PLUS && next !== MINUS) break;
      }
      if (hasExponent || at + 1 - start > SAFE_DIGITS) numberFlaw ??= flawOfNumber(text.slice(start, at + 1));
    }
  }
  return { members, values, numberFlaw };
}

function closingQuote(text: string, opening: number): number {
  for (let quote = text.indexOf('"', opening + 1); quote !== -1; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(quote - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return quote;
  }
  return text.length;
}

function flawOfNumber(unsigned: string): Flaw | undefined {
  const double = Number(unsigned);
  if (!Number.isFinite(double)) return "number_out_of_range";
  if (double === 0) return decimal(unsigned).digits === "" ? undefined : "number_out_of_range";
  if (double <= Number.MAX_SAFE_INTEGER) return undefined;

  const written = decimal(unsigned);
  const isInteger = written.exponent >= 0;
  if (!isInteger || written.digits.length <= SAFE_DIGITS) return undefined;
  const equals = (spelling: string) => {
    const { digits, exponent } = decimal(spelling);
    return digits === written.digits && exponent === written.exponent;
  };
  return equals(String(double)) || equals(String(BigInt(double))) ? undefined : "inexact_integer";
}

/** The number as digits × 10^exponent with no zero at either end, which is the same for all its spellings. */
function decimal(unsigned: string): { digits: string; exponent: number } {
  const [mantissa = "", power = "0"] = unsigned.split(/e/i, 2);
  const [whole = "", fraction = ""] = mantissa.split(".", 2);
  const padded = whole + fraction;
  let start = 0;
  let end = padded.length;
  while (start < end && padded.charCodeAt(start) === ZERO) start++;
  while (end > start && padded.charCodeAt(end - 1) === ZERO) end--;
  return { digits: padded.slice(start, end), exponent: Number(power) + whole.length - end };
}

function countMembers(value: Json | undefined): number {
  if (typeof value !== "object" || value === null) return 0;
  let members = 0;
  if (Array.isArray(value)) for (const item of value) members += countMembers(item);
  else for (const key in value) members += 1 + countMembers(value[key]);
  return members;
}

function isWellFormed(value: Json | undefined): boolean {
  if (typeof value === "string") return value.isWellFormed();
  if (typeof value !== "object" || value === null) return true;
  if (Array.isArray(value)) return value.every(isWellFormed);
  for (const key in value) if (!key.isWellFormed() || !isWellFormed(value[key])) return false;
  return true;
}
