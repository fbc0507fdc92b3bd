import { isHash } from "../chain.js";
import { isAcsMethod } from "../protocol.js";
import { arrayOf, integerFrom, matching, type Shape, string, stringThat } from "./shape.js";

export const strings = arrayOf(string);
export const count = integerFrom(0);
export const nonEmptyString = stringThat("a non-empty string", (text) => text !== "");
export const hash = stringThat("64 lowercase hex digits", isHash);
export const methodName = stringThat("an ACS method name", isAcsMethod);
export const version = matching("a version such as 0.1.0", /^\d+\.\d+\.\d+$/);
export const uuid = matching("a UUID", /^(?:urn:uuid:)?[\da-f]{8}-[\da-f]{4}-[\da-f]{4}-[\da-f]{4}-[\da-f]{12}$/i);

const URI_CHARACTERS = /^[a-z][a-z\d+.-]*:[\w.~!$&'()*+,;=:@/?#%[\]-]+$/i;
const BROKEN_ESCAPE = /%(?![\da-f]{2})/i;
export const uri = stringThat("a URI", (text) => URI_CHARACTERS.test(text) && !BROKEN_ESCAPE.test(text));

const DATE = /\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])/;
const TIME = /(?:[01]\d|2[0-3]):[0-5]\d:(?:[0-5]\d|60)(?:\.\d+)?/;
const ZONE = /(?:Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)/;
const DATE_TIME = new RegExp(`^${DATE.source}[T ]${TIME.source}${ZONE.source}$`, "i");

function dayExists(text: string): boolean {
  const day = Number(text.slice(8, 10));
  return day <= 28 || new Date(text.slice(0, 10)).getUTCDate() === day;
}

export const dateTime = stringThat("an RFC 3339 date and time", (text) => DATE_TIME.test(text) && dayExists(text));

/** JSON Schema counts code points, each of which takes one or two UTF-16 units. */
export function stringOfLength(least: number, most: number): Shape {
  return stringThat(`${least} to ${most} characters`, (text) => {
    if (text.length > 2 * most) return false;
    if (text.length >= 2 * least && text.length <= most) return true;
    const { length } = [...text];
    return length >= least && length <= most;
  });
}
