import { sha256Hex } from "../acs/chain.js";
import type { Json } from "../acs/json.js";
import type { LoggedEntry } from "../model/testimony.js";

// The toolkit hashes `json.dumps(entry, sort_keys=True)`. Parsing loses a little of that text, such as whether a
// number was 1 or 1.0, so each reading is tried, and an entry differs only when none was left untried.

const MAX_READINGS = 256;
const MAX_HASHED_CHARACTERS = 256 * 1024;

/** `nullMayBeFloat`: the entry went through pydantic, which writes NaN and the infinities as null. */
export function compareWithPythonDump(value: Json, hash: string, nullMayBeFloat = false): LoggedEntry["hash"] {
  const dump = new Dump(nullMayBeFloat);
  dump.write(value, 0);
  const readings = dump.choices.reduce((product, { spellings }) => product * spellings.length, 1);
  const usual = dump.reading(0);
  if (sha256Hex(usual) === hash) return dump.rounded ? "unknown" : "matches";
  const affordable = Math.min(readings, MAX_READINGS, MAX_HASHED_CHARACTERS / usual.length);
  let tried = 1;
  for (; tried < affordable; tried++) {
    if (sha256Hex(dump.reading(tried)) === hash) return dump.rounded ? "unknown" : "matches";
  }
  return tried < readings || dump.rounded || dump.orderInDoubt ? "unknown" : "differs";
}

class Dump {
  readonly choices: { before: string; spellings: string[] }[] = [];
  /** A number is too large for a double to tell it from its neighbours. */
  rounded = false;
  /** Python sorts keys that were numbers by value, and only then writes them as strings. */
  orderInDoubt = false;
  #text = "";

  constructor(private readonly nullMayBeFloat: boolean) {}

  /** The text under one combination of spellings. Reading 0 has the first of each. */
  reading(number: number): string {
    let text = "";
    let rest = number;
    for (const { before, spellings } of this.choices) {
      text += before + spellings[rest % spellings.length];
      rest = Math.floor(rest / spellings.length);
    }
    return text + this.#text;
  }

  write(value: Json, depth: number): void {
    if (typeof value === "string") this.#text += quote(value);
    else if (typeof value === "number") this.#writeNumber(value);
    else if (typeof value === "boolean") this.#text += value;
    else if (value === null) {
      if (this.nullMayBeFloat && depth > 1) this.#choose(["null", "NaN", "Infinity", "-Infinity"]);
      else this.#text += "null";
    } else if (Array.isArray(value)) {
      this.#text += "[";
      for (const [index, item] of value.entries()) {
        if (index > 0) this.#text += ", ";
        this.write(item, depth + 1);
      }
      this.#text += "]";
    } else {
      const keys = Object.keys(value).sort(byCodePoint);
      if (keys.length > 1 && keys.every((key) => NUMERIC_KEY.test(key))) this.orderInDoubt = true;
      this.#text += "{";
      for (const [index, key] of keys.entries()) {
        this.#text += `${index > 0 ? ", " : ""}${quote(key)}: `;
        this.write(value[key] ?? null, depth + 1);
      }
      this.#text += "}";
    }
  }

  #writeNumber(number: number): void {
    if (Math.abs(number) > Number.MAX_SAFE_INTEGER) this.rounded = true;
    if (Object.is(number, -0)) this.#text += "-0.0";
    else if (Number.isInteger(number)) this.#choose([`${number}`, `${number}.0`]);
    else if (Math.abs(number) >= 1e-4) this.#text += number;
    else this.#text += number.toExponential().replace(/e-(\d)$/, "e-0$1");
  }

  #choose(spellings: string[]): void {
    this.choices.push({ before: this.#text, spellings });
    this.#text = "";
  }
}

const NUMERIC_KEY = /^(-?(\d[\d.e+-]*|Infinity)|NaN|true|false)$/;

const quote = (text: string): string =>
  JSON.stringify(text).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** JavaScript's own order is by UTF-16 unit, which puts U+1F600 before U+FF5E. */
function byCodePoint(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}
