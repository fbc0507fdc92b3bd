import { LRUCache } from "lru-cache";

// Removes from free text what it quotes of other texts. Comparing words, and not characters, sees through a change of
// case, spacing or escaping. The time is linear in the length of all the texts.

const CUT = "[CONTENT]";
/** Scripts that are written without spaces are compared letter by letter. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]|[^\P{L}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}][\p{L}\p{N}]*|\p{N}[\p{L}\p{N}]*/gu;
/** The same for a text that is all ASCII, and several times faster. */
const ASCII_WORD = /[A-Za-z0-9]+/g;
const BEYOND_ASCII = /[\u0080-\uffff]/;
/** So many words in a row are not in both texts by chance. */
const PHRASE_WORDS = 4;
/** Words are compared by their start, so that a quotation that was cut short still matches. */
const STEM_LENGTH = 8;
const SHORTEST_LONE_VALUE = 6;

function forEachWord(text: string, visit: (word: string, start: number) => void): void {
  // An escaped line break or tab parts words as the character itself would. The text keeps its length.
  const spaced = text.replace(/\\[nrt]/g, "  ");
  const pattern = BEYOND_ASCII.test(spaced) ? WORD : ASCII_WORD;
  pattern.lastIndex = 0;
  for (let found = pattern.exec(spaced); found; found = pattern.exec(spaced)) visit(found[0], found.index);
}

const stemOf = (word: string) => word.slice(0, STEM_LENGTH).toLowerCase();
/** Such as a key, an account number or a password. */
const isUnusual = (word: string) => word.length >= 16 || (word.length >= 6 && /\d|.\p{Lu}/u.test(word));

/** A run of the text's words, from the word `first` on. */
interface Run {
  first: number;
  length: number;
  /** It is a quotation wherever a source has it, and not only when it is all of a source. */
  telling: boolean;
}

/** A Guardian gives the same few reasons again and again. */
const indexes = new LRUCache<string, ReturnType<typeof indexOf>>({
  maxSize: 32 * 1024,
  sizeCalculation: (_, text) => text.length + 1,
  memoMethod: (text) => indexOf(text),
});

function indexOf(text: string) {
  const words: { word: string; start: number; end: number }[] = [];
  forEachWord(text, (word, start) => words.push({ word, start, end: start + word.length }));
  const stems = words.map(({ word }) => stemOf(word));
  const runs = new Map<string, Run[]>();
  for (const [first, { word, end }] of words.entries()) {
    for (let length = 1; length <= PHRASE_WORDS && first + length <= words.length; length++) {
      // Two words with no space between them are part of a path, an address or the like.
      const joined = length === 2 && !/[\s'’]/.test(text.slice(end, words[first + 1]?.start));
      const telling = length === PHRASE_WORDS || joined || (length === 1 && isUnusual(word));
      const key = stems.slice(first, first + length).join(" ");
      const same = runs.get(key) ?? [];
      runs.set(key, same);
      same.push({ first, length, telling });
    }
  }
  return { words, runs };
}

export const reasonWithoutQuotations = (text: string, sources: Iterable<string>): string =>
  withoutQuotations(text, sources, indexes.memo(text));

export function withoutQuotations(text: string, sources: Iterable<string>, { words, runs } = indexOf(text)): string {
  const quoted = new Uint8Array(words.length);
  const seen = new Set<string>();
  const mark = (stemsInRow: string[], whole: boolean) => {
    const key = stemsInRow.join(" ");
    const found = runs.get(key);
    if (found === undefined || seen.has(`${whole}${key}`)) return;
    seen.add(`${whole}${key}`);
    for (const { first, length, telling } of found) if (telling || whole) quoted.fill(1, first, first + length);
  };
  for (const source of sources) {
    const recent: string[] = [];
    let count = 0;
    forEachWord(source, (word) => {
      const stem = stemOf(word);
      count++;
      if (!runs.has(stem)) recent.length = 0;
      else if (recent.push(stem) > PHRASE_WORDS) recent.shift();
      for (let length = 1; length <= recent.length; length++) mark(recent.slice(-length), false);
    });
    if (count === recent.length && (count > 1 || source.length >= SHORTEST_LONE_VALUE)) mark(recent, true);
  }

  let result = "";
  let copied = 0;
  for (const [index, { start, end }] of words.entries()) {
    if (!quoted[index]) continue;
    if (!quoted[index - 1]) result += text.slice(copied, start) + CUT;
    copied = end;
  }
  return result + text.slice(copied);
}

/** To the closing mark, or to the end if there is none. An apostrophe within a word opens and closes nothing. */
const IN_MARKS =
  /(`+)[^`]*`*|"(?:\\.|[^"\\])*"?|“[^”]*”?|‘[^’]*’?|«[^»]*»?|(?<![\p{L}\p{N}])'(?:[^']|'(?=\p{L}))*'?/gsu;
/** Most often the name of a tool, a member or a rule. */
const ONE_NAME = /^.[A-Za-z][a-z_.-]{0,31}.$/;

/** Removes whatever stands in quotation marks: for when the text that it may quote is not at hand. */
export const withoutQuotedPassages = (text: string): string =>
  text.replace(IN_MARKS, (passage) => (ONE_NAME.test(passage) ? passage : CUT));

const THREE_WORDS = /^.\s*(?:\S+\s+){2}\S/su;

/** Removes quoted passages that are long enough to be a prompt, as they may come from an earlier step. */
export const withoutQuotedSpeech = (text: string): string =>
  text.replace(IN_MARKS, (passage) => (THREE_WORDS.test(passage) ? CUT : passage));

/** Every string and number within a value, without the names of its members. */
export function textsIn(value: unknown, found: string[] = []): string[] {
  if (typeof value === "string") found.push(value);
  else if (typeof value === "number") found.push(String(value));
  else if (typeof value === "object" && value !== null) for (const inner of Object.values(value)) textsIn(inner, found);
  return found;
}
