import { runInNewContext } from "node:vm";
import fc from "fast-check";

/** ACS_TRAIL_FUZZ_SCALE multiplies the number of cases, and ACS_TRAIL_FUZZ_SEED chooses others. */
const SCALE = Number(process.env.ACS_TRAIL_FUZZ_SCALE ?? 1);
export const runs = (cases: number) => ({
  numRuns: Math.ceil(cases * SCALE),
  seed: Number(process.env.ACS_TRAIL_FUZZ_SEED ?? 1),
});
export const PATIENCE = { timeout: 120_000 * Math.max(1, SCALE) };

/** A test's own timeout cannot end a loop that never yields. */
export const ends = <Result>(work: () => Result): Result => runInNewContext("work()", { work }, { timeout: 60_000 });

/** A case is a function. In a failure's report, its edits stand for it. */
const edited = <Edit, Apply extends object>(edits: fc.Arbitrary<Edit[]>, applier: (edits: Edit[]) => Apply) =>
  edits.map((list) => Object.assign(applier(list), { [fc.toStringMethod]: () => fc.stringify(list) }));

/** Anywhere in a list. fast-check's own integers favour the ends. */
const pick = fc.noBias(fc.nat());
const at = <Item>(list: ArrayLike<Item>, index: number): Item => list[index % list.length]!;

const ODD_VALUES = [
  ...[null, true, false, 0, -1, 1.5, 2 ** 31, -(2 ** 31) - 1, 2 ** 53, 1e308, -1e308, 5e-324, -32005, -32603, -32000],
  ...["", " ", "\0", "a\0b", "\ud800", "\u2028", "x".repeat(3000), "😀".repeat(200), "-1", "1e999", "9".repeat(30)],
  ...["__proto__", "constructor", "toString", "0".repeat(64), "00000000-0000-0000-0000-000000000000"],
  ...["0000-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "2027-02-30T25:00:00Z", "2199-12-31T23:59:59.999Z"],
  ...[[], {}, [[]], [null], [{}], { length: 1e9 }, { toString: null, valueOf: null }, JSON.parse('{"__proto__":{}}')],
];
const SYNTAX = [
  '"',
  "\\",
  "\\u0000",
  "\\ud800",
  "{",
  "}",
  "[",
  "]",
  ",",
  ":",
  "\n",
  "\r\n",
  "\0",
  "\ufeff",
  "e999",
  "-",
];

type Place = [holder: any, key: string];

function placesIn(value: unknown, found: Place[] = []): Place[] {
  if (typeof value !== "object" || value === null) return found;
  for (const [key, member] of Object.entries(value)) {
    found.push([value, key]);
    placesIn(member, found);
  }
  return found;
}

const put = ([holder, key]: Place, value: unknown) =>
  Object.defineProperty(holder, key, {
    value: structuredClone(value),
    enumerable: true,
    writable: true,
    configurable: true,
  });

const valueEdit = fc.record({
  how: fc.constantFrom("odd", "any", "word", "remove", "wrap", "twin", "graft", "add"),
  where: pick,
  which: pick,
  any: fc.jsonValue({ maxDepth: 2 }),
});

/** Changes values and keeps the JSON well formed. `words` are the names and values that the decoders look for. */
export const valueMutations = (words: string[]) =>
  edited(fc.array(valueEdit, { minLength: 1, maxLength: 5 }), (edits) => <Value>(original: Value[]): Value[] => {
    const copy = structuredClone(original);
    for (const { how, where, which, any } of edits) {
      const places = placesIn(copy);
      if (places.length === 0) break;
      const place = at(places, where);
      const [holder, key] = place;
      const valueAt = ([other, name]: Place) => other[name];
      if (how === "odd") put(place, at(ODD_VALUES, which));
      else if (how === "any") put(place, any);
      else if (how === "word") put(place, at(words, which));
      else if (how === "wrap") put(place, [holder[key], holder[key]].slice(which % 2));
      else if (how === "graft") put(place, valueAt(at(places, which)));
      // The same member of another record: an id, a hash or a method that is plausible here.
      else if (how === "twin")
        put(
          place,
          valueAt(
            at(
              places.filter(([, name]) => name === key),
              which,
            ),
          ),
        );
      else if (!Array.isArray(holder) && how === "add") put([holder, at(words, which)], at(ODD_VALUES, where));
      else if (!Array.isArray(holder)) delete holder[key];
      else
        holder.splice(
          Number(key),
          Number(how === "remove"),
          ...(how === "add" ? [structuredClone(at(holder, which))] : []),
        );
    }
    return copy;
  });

const byteEdit = fc.record({
  how: fc.constantFrom("flip", "set", "cut", "truncate", "repeat", "syntax"),
  where: pick,
  which: pick,
});

export const byteMutations = edited(
  fc.array(byteEdit, { minLength: 1, maxLength: 4 }),
  (edits) => (original: Buffer) =>
    edits.reduce((bytes, { how, where, which }) => {
      if (bytes.length === 0) return bytes;
      const start = where % bytes.length;
      const splice = (count: number, added: Uint8Array) =>
        Buffer.concat([bytes.subarray(0, start), added, bytes.subarray(start + count)]);
      if (how === "flip") return splice(1, Buffer.of(bytes[start]! ^ (1 << (which % 8))));
      if (how === "set") return splice(1, Buffer.of(which % 256));
      if (how === "cut") return splice(1 + (which % 64), Buffer.of());
      if (how === "truncate") return bytes.subarray(0, start);
      if (how === "repeat") return splice(0, bytes.subarray(start, start + 1 + (which % 200)));
      return splice(0, Buffer.from(at(SYNTAX, which)));
    }, original),
);

/** Drops, repeats and moves whole records. */
export const listMutations = edited(
  fc.array(fc.tuple(fc.nat(2), pick, pick), { maxLength: 3 }),
  (edits) =>
    <Item>(original: Item[]): Item[] =>
      edits.reduce((list, [how, from, to]) => {
        if (list.length === 0) return list;
        const rest = how === 0 ? list : list.toSpliced(from % list.length, 1);
        return how === 1 ? rest : rest.toSpliced(to % (rest.length + 1), 0, at(list, from));
      }, original),
);
