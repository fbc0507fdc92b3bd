import { sha256Hex } from "../../acs/chain.js";
import { pairKey } from "../../model/mark.js";
import type { Origin, Raw } from "../../model/raw.js";

// A record that cannot be read has no session, so all that can be asked is which sessions its bytes name.

/** A shorter id could be any word or number, so it counts only as a string that follows the word "session". */
const DISTINCTIVE_LENGTH = 16;
const SESSION_WITHIN = 48;
const WORDS = /[\w-]+/g;
/** Searching a text for each of so many is quicker than going through its words. */
const FEW_WORDS = 16;
const UUIDS = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/gi;
/** Bounds what one record can make the database look up. */
const MAX_REQUEST_IDS = 256;

export interface Unread extends Pick<Raw, "bytes" | "encoding">, Pick<Origin, "key"> {
  /** Why it is in quarantine. */
  code?: string;
}

/** A set of session ids to look for in bytes. The cost does not grow with the set. */
export class Mentions {
  readonly #ids = new Set<string>();
  /** Each spelling of each id, by its first word. Texts here are Latin-1, so that a character is a byte. */
  readonly #byWord = new Map<string, Spelling[]>();

  constructor(ids: Iterable<string> = []) {
    for (const id of ids) this.add(id);
  }

  get size(): number {
    return this.#ids.size;
  }

  has = (id: string): boolean => this.#ids.has(id);

  add(id: string): void {
    this.#ids.add(id);
    for (const text of spellings(id)) {
      const { 0: word = "", index: offset = 0 } = /[\w-]+/.exec(text) ?? {};
      const alike = this.#byWord.get(word) ?? [];
      alike.push({ id, text, offset });
      this.#byWord.set(word, alike);
    }
  }

  /** One of the sessions that the record names. */
  in({ bytes, encoding, key }: Unread): string | undefined {
    if (key !== undefined && this.#ids.has(key)) return key;
    if (this.#ids.size === 0) return undefined;
    if (encoding === "otlp_protobuf") return [...this.#ids].find((id) => bytes.includes(protobufString(id)));
    const text = bytes.toString("latin1");
    if (this.#byWord.size <= FEW_WORDS && ![...this.#byWord.keys()].some((word) => text.includes(word)))
      return undefined;
    for (const { 0: word, index } of text.matchAll(WORDS)) {
      const found = this.#byWord.get(word)?.find((one) => standsAt(text, one.text, index - one.offset));
      if (found) return found.id;
    }
    return this.#byWord.get("")?.find((one) => text.includes(`"${one.text}"`))?.id;
  }
}

interface Spelling {
  id: string;
  text: string;
  /** Of its first word. */
  offset: number;
}

/** As it is, as JavaScript writes it in JSON, and as Python does. */
function spellings(id: string): Set<string> {
  const json = JSON.stringify(id).slice(1, -1);
  const ascii = json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return new Set([id, json, ascii].map((text) => Buffer.from(text).toString("latin1")));
}

function standsAt(text: string, id: string, start: number): boolean {
  if (start < 0 || !text.startsWith(id, start)) return false;
  const after = text.charAt(start + id.length);
  if (id.length >= DISTINCTIVE_LENGTH) return !/[\w-]/.test(after);
  return /^["\\]?$/.test(after) && /session.*"$/is.test(text.slice(Math.max(0, start - SESSION_WITHIN), start));
}

function protobufString(id: string): Buffer {
  const bytes = Buffer.from(id);
  const length = bytes.length < 128 ? [bytes.length] : [bytes.length | 128, bytes.length >> 7];
  return Buffer.concat([Buffer.from([0x0a, ...length]), bytes]);
}

/** What `ledger.erased_marks` may know a record by: its digest and, if it names no session, its request ids. */
export function marksOf({ bytes, code }: Unread): string[] {
  const named = code !== "unpaired" && code !== "ambiguous" && bytes.includes("session_id");
  const ids = named ? [] : [...new Set(bytes.toString("latin1").match(UUIDS))].slice(0, MAX_REQUEST_IDS);
  return [bytes, ...ids.map(pairKey)].map((one) => sha256Hex(one));
}
